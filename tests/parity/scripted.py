"""A tiny model that says what a test wants it to say."""

import torch
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer

from parity.checkpoints import edit_json, make_checkpoint

CHAT = "{% for message in messages %}{{ message.content }}{% endfor %}"
END = "<|eot_id|>"


def make_scripted(folder, scripts, special=(), template=CHAT):
    """Each script is a list of pieces, which become tokens. The likeliest token after a piece is the next one, and
    after the last the end token. So a prompt that ends in a script's first piece is answered with the rest."""
    make_checkpoint(folder, tie_word_embeddings=False, hidden_size=128)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.add_special_tokens(list(special))
    pieces = dict.fromkeys(piece for script in scripts for piece in script)
    long = [piece for piece in pieces if len(tokenizer.encode(piece, add_special_tokens=False)) > 1]
    tokenizer.add_tokens([AddedToken(piece, normalized=False) for piece in long])
    tokenizer.save(str(folder / "tokenizer.json"))
    ids = {piece: tokenizer.encode(piece, add_special_tokens=False).ids[0] for piece in [*pieces, END]}
    following = {piece: after for script in scripts for piece, after in zip(script, [*script[1:], END], strict=True)}

    weights = load_file(folder / "model.safetensors")
    for name, weight in weights.items():
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            weight.zero_()
    weights["model.norm.weight"].fill_(1)
    for direction, (piece, after) in zip(torch.eye(128), following.items(), strict=False):
        weights["model.embed_tokens.weight"][ids[piece]] = direction
        weights["lm_head.weight"][ids[after]] += 3 * direction
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    edit_json(folder / "generation_config.json", eos_token_id=ids[END])
    edit_json(folder / "tokenizer_config.json", chat_template=template)
    return folder
