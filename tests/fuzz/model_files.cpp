// The files of a model that the engine reads: tokenizers, safetensors headers and the names in a LoRA.
#include <numeric>

#include "tests/fuzz/target.hpp"
#include "worker/engine/image/lora_names.hpp"
#include "worker/engine/runtime/safetensors.hpp"
#include "worker/engine/tokenizer/tokenizer.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  // A header is worth reading only behind its right length.
  const std::string framed =
      std::string(reinterpret_cast<const char*>(&size), sizeof size) + text + std::string(16, '\0');
  fuzz::try_each(
      [&] {
        const Tokenizer tokenizer(fuzz::as_file("tokenizer.json", text).parent_path(), "");
        std::vector<TokenId> ids(12);
        std::iota(ids.begin(), ids.end(), 0);  // NOLINT(modernize-use-ranges): that is C++23.
        tokenizer.decode(ids);
        tokenizer.decode(tokenizer.encode(" ab <s>é 12猫\n", true));
        tokenizer.encode_text("<s> a <|im_");
        tokenizer.spelling(3);
      },
      [&] { map_safetensors_file(fuzz::as_file("raw.safetensors", text)); },
      [&] { map_safetensors_file(fuzz::as_file("framed.safetensors", framed)); },
      [&] { parse_lora_name(text, {"unet", 2}); }, [&] { parse_lora_name(text, {"transformer"}); });
  return 0;
}
