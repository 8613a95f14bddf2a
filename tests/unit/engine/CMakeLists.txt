# Whatever computes with tensors is compared with transformers and diffusers, in tests/parity.
promptherd_tests(engine_tests
  SOURCES batching_test.cpp image_batching_test.cpp image_settings_test.cpp picture_loader_test.cpp runtime_test.cpp
          template_test.cpp tool_calls_test.cpp
  LIBRARIES engine_image engine_text engine_vision)
