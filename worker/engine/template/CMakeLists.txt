promptherd_library(engine_template
  SOURCES expressions.cpp filters.cpp functions.cpp lexer.cpp methods.cpp operators.cpp scope.cpp template.cpp value.cpp
  PRIVATE engine_unicode)
