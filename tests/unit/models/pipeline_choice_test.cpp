#include "tests/unit/models/fixture.hpp"

namespace promptherd {
namespace {

class PipelineChoice : public PullTest {
 protected:
  // Each file holds its own path.
  static Files named(std::initializer_list<std::string> paths) {
    Files result;
    for (const std::string& path : paths) result[path] = path;
    return result;
  }

  static Files joined(std::initializer_list<Files> groups) {
    Files result;
    for (const Files& group : groups) result.insert(group.begin(), group.end());
    return result;
  }

  const Files small =
      named({"model_index.json", "scheduler/scheduler_config.json", "unet/config.json", "vae/config.json",
             "text_encoder/config.json", "text_encoder_2/config.json", "tokenizer/vocab.json", "tokenizer/merges.txt",
             "tokenizer/tokenizer_config.json", "tokenizer_2/tokenizer.json"});
  const Files half =
      named({"unet/diffusion_pytorch_model.fp16.safetensors", "vae/diffusion_pytorch_model.fp16.safetensors",
             "text_encoder/model.fp16.safetensors", "text_encoder_2/model.fp16.safetensors"});
  const Files full = named({"unet/diffusion_pytorch_model.safetensors", "vae/diffusion_pytorch_model.safetensors",
                            "text_encoder/model.safetensors", "text_encoder_2/model.safetensors"});
  const Files unused = named({"sd_xl_base.safetensors", "unet/diffusion_pytorch_model.bin", "unet/model.onnx",
                              "unet/diffusion_pytorch_model.non_ema.safetensors", "safety_checker/config.json",
                              "safety_checker/model.safetensors", "vae_1_0/config.json", "tokenizer_2/vocab.json"});
};

TEST_F(PipelineChoice, only_the_fp16_variant_of_the_used_parts_is_fetched) {
  hub.publish(joined({small, half, full, unused}));
  EXPECT_EQ(contents(pull().folder), joined({small, half}));
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(contents(pull().folder), joined({small, half}));
}

TEST_F(PipelineChoice, full_precision_is_fetched_on_request_and_then_serves_all) {
  hub.publish(joined({small, half, full, unused}));
  wanted.full_precision = true;
  EXPECT_EQ(contents(pull().folder), joined({small, full}));
  wanted.full_precision = false;
  EXPECT_EQ(contents(pull().folder), joined({small, full}));
}

TEST_F(PipelineChoice, each_part_has_its_own_variant_and_may_be_sharded) {
  files = joined({small, full, named({"unet/a.fp16.safetensors"})});
  files["unet/diffusion_pytorch_model.safetensors.index.fp16.json"] = R"({"weight_map": {"x": "a.fp16.safetensors"}})";
  hub.publish(files);
  files.erase("unet/diffusion_pytorch_model.safetensors");
  EXPECT_EQ(contents(pull().folder), files);
}

TEST_F(PipelineChoice, flux_is_fetched_without_the_single_files_that_repeat_its_weights) {
  files = named({"model_index.json", "scheduler/scheduler_config.json", "transformer/config.json",
                 "transformer/a.safetensors", "vae/config.json", "vae/diffusion_pytorch_model.safetensors",
                 "text_encoder/config.json", "text_encoder/model.safetensors", "text_encoder_2/config.json",
                 "text_encoder_2/b.safetensors", "tokenizer/vocab.json", "tokenizer/merges.txt",
                 "tokenizer_2/tokenizer.json", "tokenizer_2/tokenizer_config.json"});
  files["transformer/diffusion_pytorch_model.safetensors.index.json"] = R"({"weight_map": {"x": "a.safetensors"}})";
  files["text_encoder_2/model.safetensors.index.json"] = R"({"weight_map": {"x": "b.safetensors"}})";
  hub.publish(joined({files, named({"flux1-dev.safetensors", "ae.safetensors", "tokenizer_2/spiece.model"})}));
  EXPECT_EQ(contents(pull().folder), files);
}

TEST_F(PipelineChoice, a_vae_is_fetched_without_its_pipeline_and_the_other_way_round) {
  hub.publish(joined({small, half}));
  wanted.use = Use::vae;
  const Snapshot vae = pull();
  EXPECT_EQ(vae.entry, "vae");
  EXPECT_EQ(contents(vae.folder), named({"vae/config.json", "vae/diffusion_pytorch_model.fp16.safetensors"}));

  fs::remove_all(cache);
  wanted.use = Use::model_without_vae;
  const fs::path folder = pull().folder;
  EXPECT_TRUE(fs::exists(folder / "unet/diffusion_pytorch_model.fp16.safetensors"));
  EXPECT_FALSE(fs::exists(folder / "vae/diffusion_pytorch_model.fp16.safetensors"));
}

TEST_F(PipelineChoice, pickled_parts_are_refused_before_any_download) {
  hub.publish(joined({small, unused}));
  EXPECT_THAT(failure(ErrorKind::bad_input), AllOf(HasSubstr("unet/"), HasSubstr("only pickled weights")));
  EXPECT_FALSE(fs::exists(cache));
}

TEST_F(PipelineChoice, one_lora_among_several_must_be_named) {
  wanted.use = Use::lora;
  hub.publish(named({"ink.safetensors", "v2/oil.safetensors", "README.md"}));
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("as in org/model/ink.safetensors"));
  wanted.file = "v2/oils.safetensors";
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("Did you mean 'v2/oil.safetensors'?"));
  wanted.file = "v2/oil.safetensors";
  const Snapshot lora = pull();
  EXPECT_EQ(lora.entry, wanted.file);
  EXPECT_EQ(contents(lora.folder), named({wanted.file}));
}

TEST_F(PipelineChoice, a_peft_adapter_comes_with_its_settings) {
  wanted.use = Use::lora;
  files = named({"adapter_model.safetensors", "adapter_config.json"});
  hub.publish(files);
  const Snapshot lora = pull();
  EXPECT_EQ(lora.entry, "");
  EXPECT_EQ(contents(lora.folder), files);
}

}  // namespace
}  // namespace promptherd
