promptherd_library(engine_tokenizer
  SOURCES added_tokens.cpp bpe.cpp byte_level.cpp decoders.cpp normalizers.cpp pre_tokenizers.cpp specification.cpp
          tokenizer.cpp
  PUBLIC engine_runtime engine_unicode)
