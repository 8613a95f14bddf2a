// How each family's config.json is read, both as its makers publish it and as transformers 5 saves it. A key that is
// absent has the default of transformers. A new family is a file here, and a line in architecture.cpp.
#pragma once

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/text/architecture.hpp"

namespace promptherd {

Architecture read_gemma3(const Settings& config);
Architecture read_gemma3_text(const Settings& given);
Architecture read_gpt2(const Settings& config);
Architecture read_idefics3(const Settings& config);
Architecture read_llama(const Settings& given);
Architecture read_mistral(const Settings& given);
Architecture read_olmo2(const Settings& given);
Architecture read_phi3(const Settings& given);
Architecture read_qwen2(const Settings& given);
Architecture read_qwen3(const Settings& given);
Architecture read_qwen3_moe(const Settings& given);
Architecture read_smollm3(const Settings& given);

}  // namespace promptherd
