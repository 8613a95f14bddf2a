#include "worker/engine/text/architecture.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/error.hpp"
#include "worker/engine/text/families/families.hpp"

namespace promptherd {
namespace {

struct TextFamily {
  std::string model_type;
  std::vector<std::string> classes;  // Those of transformers that generate text. The first is the usual one.
  Architecture (*read)(const Settings&);
};

const TextFamily& family_of(const Settings& config) {
  static const std::vector<TextFamily> families = {{"gemma3", {"Gemma3ForConditionalGeneration"}, read_gemma3},
                                                   {"gemma3_text", {"Gemma3ForCausalLM"}, read_gemma3_text},
                                                   {"gpt2", {"GPT2LMHeadModel"}, read_gpt2},
                                                   {"idefics3", {"Idefics3ForConditionalGeneration"}, read_idefics3},
                                                   {"llama", {"LlamaForCausalLM", "LLaMAForCausalLM"}, read_llama},
                                                   {"mistral", {"MistralForCausalLM"}, read_mistral},
                                                   {"olmo2", {"Olmo2ForCausalLM"}, read_olmo2},
                                                   {"phi3", {"Phi3ForCausalLM"}, read_phi3},
                                                   {"qwen2", {"Qwen2ForCausalLM"}, read_qwen2},
                                                   {"qwen3", {"Qwen3ForCausalLM"}, read_qwen3},
                                                   {"qwen3_moe", {"Qwen3MoeForCausalLM"}, read_qwen3_moe},
                                                   {"smollm3", {"SmolLM3ForCausalLM"}, read_smollm3},
                                                   {"smolvlm", {"SmolVLMForConditionalGeneration"}, read_idefics3}};
  const std::string type = config.text("model_type");
  std::vector<std::string> known;
  for (const TextFamily& family : families) {
    if (family.model_type == type) return family;
    known.push_back(family.model_type);
  }
  refuse("{} is {}, which the built-in engine does not implement. It has {}. For other families, use --engine vllm.",
         config.describe("model_type"), describe_json(Json(type)), fmt::join(known, ", "));
}

// The same model_type also serves classifiers and embedding models.
void expect_class(const Settings& config, const TextFamily& family, Head head) {
  const Json* listed = config.find("architectures");
  if (listed == nullptr) return;
  for (const std::string& name : expect_strings(*listed, config.describe("architectures"))) {
    if (std::ranges::count(family.classes, name) > 0 || (head == Head::none && name.ends_with("Model"))) continue;
    refuse("the model is a {}, and the built-in engine generates text with a {} alone. Use such a model, or --command.",
           name, family.classes.front());
  }
}

}  // namespace

Architecture read_architecture(const Settings& config, Head head) {
  const TextFamily& family = family_of(config);
  expect_class(config, family, head);
  if (config.find("quantization_config") || config.find("quantization")) {
    refuse(
        "the model is quantized, which the built-in engine does not implement. Use --engine vllm, or the model's "
        "unquantized version.");
  }
  config.expect_off("dual_chunk_attention_config");
  config.expect_off("is_causal", true);
  Architecture shape = family.read(config);
  shape.model_type = family.model_type;
  shape.name = family.classes.front();
  shape.has_head = head == Head::language_model;
  return shape;
}

void check_dtype(const Architecture& shape, std::string_view dtype) {
  if (dtype != "fp16" || !shape.overflows_fp16) return;
  refuse(
      "a {} computes numbers that are too large for fp16. Leave dtype out, and the engine takes bf16 where the device "
      "has it and fp32 elsewhere.",
      shape.name);
}

}  // namespace promptherd
