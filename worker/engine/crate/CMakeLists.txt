file(GLOB headers CONFIGURE_DEPENDS *.hpp)
promptherd_crate(engine_crate language ${headers})
