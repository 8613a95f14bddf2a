// What a decoder-only transformer is made of. Each file of families/ fills this in from config.json, and network.cpp
// builds whatever it says, so no other code knows one family from another.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/engine/runtime/settings.hpp"
#include "worker/engine/text/rope.hpp"

namespace promptherd {

// Which rotary embedding a layer uses. The values count the planes of Layout::angles.
enum class Rotation { main, local, none };

enum class NormKind {
  rms,
  rms_from_one,  // An RMS norm whose gain is 1 plus the stored weight.
  layer,
};

// The encoder of vision/ that turns pictures into embeddings.
enum class VisionKind { none, idefics3, gemma3 };

struct LayerShape {
  double scale = 1;         // Multiplies the attention scores.
  std::int64_t window = 0;  // How many tokens one attends to, itself included; 0 for all.
  Rotation rotation = Rotation::main;
  bool has_experts = false;
};

struct ExpertShape {
  std::int64_t count = 0;
  std::int64_t chosen = 0;  // For each token.
  std::int64_t width = 0;
  bool normalizes = false;  // Whether the shares of the chosen ones are scaled to sum to 1.
};

// Where a checkpoint keeps its tensors, by default as Llama does. The model lacks a part whose name is empty.
struct TensorNames {
  // Of each list, the first that the checkpoint has counts.
  std::vector<std::string> bodies = {"model", ""};
  std::vector<std::string> heads = {"lm_head"};

  // Within the body.
  std::string embeddings = "embed_tokens";
  std::string positions{};
  std::string layers = "layers";
  std::string final_norm = "norm";

  // Within a layer. The projections of a list lie side by side, and a list of one names their fused matrix.
  std::string norm_before_attention = "input_layernorm";
  std::vector<std::string> qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"};
  std::string attention_output = "self_attn.o_proj";
  std::string norm_after_attention{};
  std::string norm_before_mlp = "post_attention_layernorm";
  std::vector<std::string> mlp_input = {"mlp.gate_proj", "mlp.up_proj"};
  std::string mlp_output = "mlp.down_proj";
  std::string norm_after_mlp{};

  bool transposed = false;  // Whether the matrices of a layer are stored as [in, out].
};

struct Architecture {
  std::int64_t sharers() const { return heads / kv_heads; }  // How many heads share each key.

  std::string model_type;  // That of config.json, such as "llama".
  std::string name;        // The class in transformers, such as "LlamaForCausalLM".
  std::int64_t vocabulary = 0;
  std::int64_t context_length = 0;
  std::int64_t layers = 0;
  std::int64_t width = 0;
  std::int64_t mlp_width = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t head_width = 0;
  std::vector<LayerShape> by_layer;
  TensorNames names;

  double embedding_scale = 1;
  bool tied_embeddings = false;
  bool has_head = true;  // Without one, a network gives states and no logits.

  NormKind norm = NormKind::rms;
  double norm_eps = 0;
  bool head_norms = false;        // Of q and k, each head by itself.
  bool projection_norms = false;  // Of q and k, all heads together.

  Rope rope;
  Rope local_rope;  // Never depends on the length.
  // If not 0, the keys that a sequence has cached are stale once it grows longer than this, and it is read again.
  std::int64_t rereads_beyond = 0;

  std::string activation;
  bool gated_mlp = true;
  ExpertShape experts;

  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;

  VisionKind vision = VisionKind::none;
  bool pictures_see_ahead = false;  // Whether each token of a picture attends to all of that picture.

  bool overflows_fp16 = false;
};

// What the network is wanted for: logits, or its last states alone.
enum class Head { language_model, none };

// Refuses sizes that do not fit together, and any family or setting that we lack, by name.
Architecture read_architecture(const Settings& config, Head head = Head::language_model);

// Refuses a dtype that the model is known to overflow.
void check_dtype(const Architecture& shape, std::string_view dtype);

}  // namespace promptherd
