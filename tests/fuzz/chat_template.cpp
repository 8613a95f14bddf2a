// A model's chat template, parsed and rendered.
#include "common/base/text.hpp"
#include "tests/fuzz/target.hpp"
#include "worker/engine/template/template.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  static const Json variables = Json::parse(R"({"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": true,
      "messages": [{"role": "system", "content": " Sé breve. "}, {"role": "user", "content": "猫?"}]})");
  fuzz::try_each([&] { jinja::Template(text).render(variables); });
  return 0;
}
