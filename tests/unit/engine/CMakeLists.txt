# Whatever computes with tensors is compared with transformers, in tests/parity.
promptherd_tests(engine_tests
  SOURCES batching_test.cpp runtime_test.cpp template_test.cpp
  LIBRARIES engine_text)
