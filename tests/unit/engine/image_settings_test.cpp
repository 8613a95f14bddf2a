#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "tests/unit/support.hpp"
#include "worker/engine/image/lora_names.hpp"
#include "worker/engine/image/schedule.hpp"

namespace promptherd {
namespace {

TEST(Schedule, every_number_of_steps_is_refused_or_stays_within_the_trained_timesteps) {
  const TemporaryFolder folder;
  for (const char* spacing : {"linspace", "leading", "trailing"}) {
    write_file(folder / "scheduler.json", dump_json({{"timestep_spacing", spacing}, {"steps_offset", 1}}));
    const Scheduler scheduler(folder / "scheduler.json", "DDIMScheduler", false);
    for (const char* sampler : {"euler", "euler_karras", "euler_a", "ddim", "pndm", "dpmpp_2m", "dpmpp_2m_karras"}) {
      for (int steps = 1; steps <= 1000; steps += steps < 130 ? 1 : 29) {
        SCOPED_TRACE(fmt::format("{} {} {}", spacing, sampler, steps));
        Schedule schedule;
        if (const std::string error = error_of([&] { schedule = scheduler.plan(sampler, steps); });
            error != "no error") {
          EXPECT_THAT(error, HasSubstr(steps < 4 ? "at least 4 steps" : "cannot fit 1000 steps"));
          continue;
        }
        EXPECT_GE(std::ssize(schedule.timesteps), steps);
        EXPECT_TRUE(std::ranges::all_of(schedule.sigmas, [](double sigma) { return std::isfinite(sigma); }));
        EXPECT_TRUE(std::ranges::is_sorted(schedule.sigmas, std::greater{}));
        if (!schedule.sigmas.empty()) continue;
        EXPECT_GE(std::ranges::min(schedule.timesteps), 0);
        EXPECT_LT(std::ranges::max(schedule.timesteps), 1000);
      }
    }
  }
}

TEST(LoraNames, every_naming_leads_to_the_same_layer) {
  const LoraBase unet{"unet", 2};
  const LoraTarget out = lora_target("unet", "down_blocks.1.attentions.0.transformer_blocks.1.attn2.to_out.0");
  for (const char* name : {"unet.down_blocks.1.attentions.0.transformer_blocks.1.attn2.to_out.0.lora_A.default.weight",
                           "unet.down_blocks.1.attentions.0.transformer_blocks.1.attn2.to_out.0.lora.down.weight",
                           "down_blocks.1.attentions.0.transformer_blocks.1.attn2.processor.to_out_lora.down.weight",
                           "lora_unet_down_blocks_1_attentions_0_transformer_blocks_1_attn2_to_out_0.lora_down.weight",
                           "lora_unet_input_blocks_4_1_transformer_blocks_1_attn2_to_out_0.lora_down.weight"}) {
    EXPECT_EQ(parse_lora_name(name, unet).pieces.at(0).target, out) << name;
    EXPECT_EQ(parse_lora_name(name, unet).role, LoraRole::down) << name;
  }
  const LoraTarget query = lora_target("text_encoder_2", "text_model.encoder.layers.3.self_attn.q_proj");
  for (const char* name : {"text_encoder_2.text_model.encoder.layers.3.self_attn.to_q_lora.up.weight",
                           "text_encoder_2.text_model.encoder.layers.3.self_attn.q_proj.lora_linear_layer.up.weight",
                           "lora_te2_text_model_encoder_layers_3_self_attn_q_proj.lora_up.weight"}) {
    EXPECT_EQ(parse_lora_name(name, unet).pieces.at(0).target, query) << name;
    EXPECT_EQ(parse_lora_name(name, unet).role, LoraRole::up) << name;
  }
}

}  // namespace
}  // namespace promptherd
