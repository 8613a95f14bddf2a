promptherd_library(server_openapi SOURCES document.cpp PUBLIC common_wire server_http PRIVATE server_survey)
promptherd_embed(server_openapi parts *.json NAMED)
