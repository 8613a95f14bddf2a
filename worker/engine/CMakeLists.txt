find_package(Libtorch REQUIRED)

add_subdirectory(crate)
add_subdirectory(kernels)
add_subdirectory(runtime)
add_subdirectory(tokenizer)
add_subdirectory(template)
add_subdirectory(vision)
add_subdirectory(text)
add_subdirectory(embed)
add_subdirectory(image)

promptherd_program(promptherd-engine main.cpp engine_text_networks engine_embed_networks engine_image_networks)
