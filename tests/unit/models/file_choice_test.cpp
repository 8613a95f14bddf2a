
#include <fmt/format.h>

#include "tests/unit/models/fixture.hpp"

namespace promptherd {
namespace {

class FileChoice : public PullTest {
 protected:
  void publish_shards(const std::string& index) {
    files.erase("model.safetensors");
    files.insert({{"a.safetensors", "first"}, {"b.safetensors", "second"}});
    files["model.safetensors.index.json"] = index;
    hub.publish(files);
  }

  // The refusal of the usual repository with one file taken out and one put in.
  std::string refusal(const std::string& without, const std::string& with = "README.md") {
    Files changed = files;
    changed.erase(without);
    changed[with] = "other";
    hub.publish(changed);
    return failure(ErrorKind::bad_input);
  }

  const std::string good_index =
      R"({"weight_map": {"x": "a.safetensors", "y": "b.safetensors", "z": "a.safetensors"}})";
};

TEST_F(FileChoice, other_formats_stay_on_the_hub) {
  files.insert({{"generation_config.json", "1"},
                {"tokenizer_config.json", "2"},
                {"special_tokens_map.json", "3"},
                {"added_tokens.json", "4"}});
  Files all = files;
  for (const char* path : {"consolidated.safetensors", "pytorch_model.bin", "onnx/model.onnx", "onnx/config.json",
                           "model.gguf", "README.md"}) {
    all[path] = "unwanted";
  }
  hub.publish(all);
  EXPECT_EQ(contents(pull().folder), files);
  EXPECT_THAT(hub.requests("/resolve/"), SizeIs(files.size()));
}

TEST_F(FileChoice, an_embedding_model_brings_its_modules) {
  for (const char* path : {"modules.json", "sentence_bert_config.json", "config_sentence_transformers.json",
                           "1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors"}) {
    files[path] = path;
  }
  Files all = files;
  for (const char* path : {"2_Dense/pytorch_model.bin", "onnx/model.onnx", "onnx/config.json",
                           "checkpoint-500/model.safetensors", "500_steps/1_Pooling/config.json"}) {
    all[path] = "unwanted";
  }
  hub.publish(all);
  EXPECT_EQ(contents(pull().folder), files);
}

TEST_F(FileChoice, a_pickled_module_is_refused) {
  files["modules.json"] = "[]";
  EXPECT_THAT(refusal("", "2_Dense/pytorch_model.bin"), HasSubstr("only pickled weights in 2_Dense"));
}

TEST_F(FileChoice, an_index_brings_just_its_shards) {
  files["consolidated.safetensors"] = "unwanted";
  publish_shards(good_index);
  files.erase("consolidated.safetensors");
  EXPECT_EQ(contents(pull().folder), files);
}

TEST_F(FileChoice, a_snapshot_that_lacks_a_shard_is_not_whole) {
  publish_shards(good_index);
  const fs::path folder = pull().folder;
  environment["HF_HUB_OFFLINE"] = "1";
  EXPECT_EQ(pull().folder, folder);
  fs::remove(blob("b.safetensors"));
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("not whole"));
}

TEST_F(FileChoice, a_faulty_index_is_refused) {
  publish_shards("<html>");
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("has no weight_map"));
  publish_shards(R"({"weight_map": {"x": "c.safetensors"}})");
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("names 'c.safetensors'"));
  files["pytorch_model.bin"] = "pickle";
  publish_shards(R"({"weight_map": {"x": "pytorch_model.bin"}})");
  EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("names 'pytorch_model.bin'"));
}

TEST_F(FileChoice, a_listed_path_cannot_leave_the_cache) {
  for (const std::string& path : {std::string("../../../../out.safetensors"), (home / "out.safetensors").string()}) {
    files[path] = "outside";
    publish_shards(fmt::format(R"({{"weight_map": {{"x": "{}"}}}})", path));
    EXPECT_THAT(failure(ErrorKind::bad_input), HasSubstr("none of its safetensors files"));
    EXPECT_FALSE(fs::is_symlink(home / "out.safetensors"));
  }
}

TEST_F(FileChoice, an_unusable_repository_is_refused_before_any_download) {
  EXPECT_THAT(refusal("model.safetensors", "pytorch_model.bin"), HasSubstr("only pickled weights"));
  EXPECT_THAT(refusal("model.safetensors", "q4/model.gguf"), HasSubstr("GGUF"));
  EXPECT_THAT(refusal("model.safetensors", "adapter_config.json"), HasSubstr("is an adapter"));
  EXPECT_THAT(refusal("model.safetensors", "consolidated.safetensors"), HasSubstr("neither model.safetensors"));
  EXPECT_THAT(refusal("config.json"), HasSubstr("no config.json"));
  files.erase("config.json");
  EXPECT_THAT(refusal("model.safetensors", "sd_xl_base.safetensors"), HasSubstr("single-file checkpoint"));
  files["config.json"] = "{}";
  EXPECT_THAT(refusal("tokenizer.json"), HasSubstr("no tokenizer.json"));
  EXPECT_THAT(refusal("config.json", "model_index.json"), HasSubstr("diffusers"));
  EXPECT_FALSE(fs::exists(cache));
}

}  // namespace
}  // namespace promptherd
