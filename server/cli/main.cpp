#include "server/cli/program.hpp"
#include "server/serve.hpp"

int main(int argc, char** argv) { return promptherd::cli::run_program({argv + 1, argv + argc}, promptherd::serve); }
