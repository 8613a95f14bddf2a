"""Any language model of transformers as an engine. `--engine transformers` runs this, and so may a command:

    promptherd run questions.txt --command 'python3 examples/transformers_engine.py MODEL' --out answers/

It takes the text parameters in PARAMS, and is greedy without a temperature. A vision model gets the attached
pictures. With `embed` after the model, it makes embeddings, and takes EMBED_PARAMS.
"""

from __future__ import annotations

import json
import sys
from datetime import date
from pathlib import Path
from typing import Any

import torch
import transformers

from promptherd import engine

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
PARAMS = {
    *["max_tokens", "stop", "logprobs", "temperature", "top_k", "top_p", "min_p", "logit_bias"],
    *["repetition_penalty", "presence_penalty", "frequency_penalty", "dtype", "batch_size", "stop_loops", "date"],
    *["system", "raw", "messages", "enable_thinking", "chat_template_kwargs", "continue_final_message"],
}
EMBED_PARAMS = {"prompt_name", "truncate", "normalize", "dimensions", "dtype", "batch_size"}

name, embeds = sys.argv[1], sys.argv[2:] == ["embed"]
config = engine.config()
torch.set_num_threads(config.threads or torch.get_num_threads())
torch.set_grad_enabled(False)
settings = transformers.AutoConfig.from_pretrained(name)
has_vision = hasattr(settings, "vision_config") and type(settings) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
if embeds:
    kind = transformers.AutoModel
elif settings.is_encoder_decoder:
    kind = transformers.AutoModelForSeq2SeqLM
elif type(settings) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not has_vision:
    kind = transformers.AutoModelForCausalLM
else:
    kind = transformers.AutoModelForImageTextToText
dtype = DTYPES[config.dtype] if config.dtype else "auto" if config.device == "cuda" else torch.float32
if config.device == "cuda" and torch.cuda.device_count() > 1:
    model = kind.from_pretrained(name, dtype=dtype, device_map="auto")
else:
    model = kind.from_pretrained(name, dtype=dtype).to(config.device)
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
context = getattr(settings.get_text_config(), "max_position_embeddings", None) or sys.maxsize
processor: Any = None
no_pictures = "this model takes no pictures. Choose a vision model, or leave the attachments out."
if has_vision and not embeds:
    try:
        processor = transformers.AutoProcessor.from_pretrained(name)
        processor.tokenizer.padding_side = "left"
    except (ImportError, OSError, ValueError, AttributeError) as error:  # Text may need neither Pillow nor torchvision.
        processor = None
        no_pictures = f"the model's processor did not load. Pictures may need Pillow and torchvision. {error!s:.300}"


def padded(prompts: list[list[int]], on_left: bool) -> dict[str, Any]:
    def pad(row: list[int]) -> list[int]:
        filler = [0] * (max(map(len, prompts)) - len(row))
        return filler + row if on_left else row + filler

    rows = {"input_ids": prompts, "attention_mask": [[1] * len(ids) for ids in prompts]}
    return {key: torch.tensor(list(map(pad, value)), device=model.device) for key, value in rows.items()}


def within(most: int, ids: list[int], advice: str = "") -> list[int]:
    if not 0 < len(ids) <= most:
        problem = f"the prompt has {len(ids)} tokens, and the model takes 1 to {most}. Change its length."
        raise engine.Refusal(problem + advice)
    return ids


def ends_in_loop(tokens: list[int]) -> bool:
    """Whether the last 256 tokens each equal the one a period before. A long passage must have come three times."""
    runs = ((period, max(256, 2 * period)) for period in range(1, min(1024, len(tokens) // 3) + 1))
    return any(
        tokens[-1] == tokens[-1 - period]
        and len(tokens) >= run + period
        and tokens[-run:] == tokens[-run - period : -period]
        for period, run in runs
    )


def params_of(request: engine.Request) -> dict[str, Any]:
    params = {key: value for key, value in request.params.items() if value is not None}
    for key in params.keys() - PARAMS:
        raise engine.Refusal(f"this engine has no parameter '{key}'.")
    return params


def parts_of(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def pictures_of(request: engine.Request) -> list[Any]:
    paths = [part["path"] for message in request.messages for part in parts_of(message) if part["type"] == "image"]
    if set(map(str, request.attachments)) - set(paths):
        raise engine.Refusal("this engine takes no attachments but pictures.")
    try:
        return [transformers.image_utils.load_image(path) for path in paths]
    except (OSError, ValueError) as error:
        raise engine.Refusal(f"a picture cannot be read: {error}") from None


def render(request: engine.Request) -> str:
    """The chat as the model's template writes it, or nothing for a raw prompt."""
    params, messages, writer = params_of(request), request.messages, tokenizer
    if processor and processor.chat_template:
        messages, writer = [message | {"content": parts_of(message)} for message in messages], processor
    if not writer.chat_template or params.get("raw"):
        if len(messages) > 1 or request.attachments:
            raise engine.Refusal("`system`, `messages` and pictures need a chat template.")
        return ""
    goes_on = params.get("continue_final_message", False)
    options = {key: params[key] for key in ["enable_thinking"] if key in params}
    options |= {"continue_final_message": goes_on, "add_generation_prompt": not goes_on, "tokenize": False}
    if "date" in params:
        options["strftime_now"] = date.fromisoformat(params["date"]).strftime
    return str(writer.apply_chat_template(messages, **params.get("chat_template_kwargs", {}) | options))


def lacks_first_token(chat: str) -> bool:
    """The template of a processor may leave it to the tokenizer."""
    return bool(processor and tokenizer.bos_token and not chat.startswith(tokenizer.bos_token))


def encode(batch: list[engine.Request], chats: list[str]) -> dict[str, Any]:
    """The model's inputs. All of the requests have pictures, or none has."""
    if batch[0].attachments:
        options = {"padding": True, "add_special_tokens": lacks_first_token(chats[0]), "return_tensors": "pt"}
        return dict(
            processor(text=chats, images=list(map(pictures_of, batch)), **options).to(model.device, model.dtype)
        )
    prompts = [
        tokenizer.encode(chat or request.prompt, add_special_tokens=not chat or lacks_first_token(chat))
        for request, chat in zip(batch, chats)
    ]
    return padded(prompts, on_left=not settings.is_encoder_decoder)


class Completion:
    """One prompt's answer. generate() draws for a whole batch at once, so this chooses each token itself."""

    def __init__(self, request: engine.Request, chat: str, prompt: list[int]) -> None:
        self.params = params = params_of(request)
        self.chat = chat
        self.prompt = within(context - 1, prompt)
        self.room = min(params.get("max_tokens", 256), context - len(self.prompt))
        self.generator = torch.Generator(model.device).manual_seed(request.seed)
        self.stops = [params["stop"]] if isinstance(params.get("stop"), str) else params.get("stop", [])
        self.tokens: list[int] = []
        self.logprobs: list[dict[str, Any]] = []
        self.finish_reason = ""

    def adjust(self, scores: Any) -> Any:
        params, seen = self.params, list({*self.prompt, *self.tokens})
        for token, bias in params.get("logit_bias", {}).items():
            scores[int(token)] += bias
        penalty = params.get("repetition_penalty", model.generation_config.repetition_penalty or 1)
        if penalty != 1:
            scores[seen] = torch.where(scores[seen] < 0, scores[seen] * penalty, scores[seen] / penalty)
        if self.tokens and (params.get("presence_penalty") or params.get("frequency_penalty")):
            written, counts = torch.tensor(self.tokens, device=scores.device).unique(return_counts=True)
            scores[written] -= params.get("presence_penalty", 0) + params.get("frequency_penalty", 0) * counts
        if not params.get("temperature"):
            return scores
        scores = scores[None] / params["temperature"]
        if params.get("top_k"):
            scores = transformers.TopKLogitsWarper(params["top_k"])(None, scores)
        if params.get("top_p", 1) < 1:
            scores = transformers.TopPLogitsWarper(params["top_p"])(None, scores)
        if params.get("min_p"):
            scores = transformers.MinPLogitsWarper(params["min_p"])(None, scores)
        return scores[0] - torch.empty_like(scores[0]).exponential_(generator=self.generator).log()  # Gumbel-max.

    def choose(self, scores: Any) -> int:
        if self.finish_reason:
            return 0
        token = int(self.adjust(scores.clone()).argmax())
        if "logprobs" in self.params:
            logprobs = scores.log_softmax(0).clamp_min(-9999)
            ids = [token, *logprobs.topk(self.params["logprobs"]).indices.tolist()]
            own, *top = ({"token": tokenizer.decode([each]), "logprob": float(logprobs[each])} for each in ids)
            self.logprobs.append(own | {"top": top})
        self.tokens.append(token)
        if token in end_tokens or (self.stops and any(stop in self.text() for stop in self.stops)):
            self.finish_reason = "stop"
        elif len(self.tokens) == self.room:
            self.finish_reason = "length"
        elif self.params.get("stop_loops") and ends_in_loop(self.tokens):
            self.finish_reason = "loop"
        return token

    def text(self) -> str:
        return str(tokenizer.decode([each for each in self.tokens if each not in end_tokens], skip_special_tokens=True))

    def reply(self) -> engine.Reply:
        text, reasoning = self.text(), None
        for stop in self.stops:
            text = text.partition(stop)[0]
        if self.chat and (self.chat.rstrip().endswith("<think>") or text.lstrip().startswith("<think>")):
            reasoning, _, text = (part.strip() for part in text.replace("<think>", "", 1).partition("</think>"))
        counts = {"prompt_tokens": len(self.prompt), "completion_tokens": len(self.tokens)}
        meta = {**counts, "finish_reason": self.finish_reason}
        return engine.Reply(text, meta=meta, reasoning=reasoning, logprobs=self.logprobs or None)


def generate(batch: list[engine.Request]) -> list[engine.Answer]:
    chats = list(map(render, batch))
    inputs = encode(batch, chats)
    prompts = [ids[mask.bool()].tolist() for ids, mask in zip(inputs["input_ids"], inputs["attention_mask"])]
    completions = list(map(Completion, batch, chats, prompts))

    def force_choices(_: Any, scores: Any) -> Any:
        engine.progress()
        chosen = [each.choose(row) for each, row in zip(completions, scores)]
        return torch.nn.functional.one_hot(torch.tensor(chosen, device=scores.device), scores.shape[1]).float()

    def have_ended(*_: Any, **__: Any) -> Any:
        return torch.tensor([bool(each.finish_reason) for each in completions], device=model.device)

    model.generate(
        **inputs,
        max_new_tokens=max(each.room for each in completions),
        **{"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "pad_token_id": 0},
        logits_processor=transformers.LogitsProcessorList([force_choices]),
        stopping_criteria=transformers.StoppingCriteriaList([have_ended]),
    )
    return [each.reply() for each in completions]


def complete(batch: list[engine.Request]) -> list[engine.Answer]:
    """Some processors cannot take prompts with and without pictures together."""
    with_pictures, without = (
        [each for each in batch if each.attachments],
        [each for each in batch if not each.attachments],
    )
    if with_pictures and not processor:
        raise engine.Refusal(no_pictures)
    answers: dict[str, engine.Answer] = {}
    for group in filter(None, [with_pictures, without]):
        answers |= dict(zip([request.id for request in group], generate(group)))
    return [answers[request.id] for request in batch]


def read_settings(file: str) -> Any:
    """Those that sentence transformers keep beside a model."""
    path = Path(name, file)
    return json.loads(path.read_text()) if path.exists() else {}


def tokens_to_embed(request: engine.Request) -> tuple[list[int], int]:
    """And how many were dropped from the text's end."""
    if request.attachments:
        raise engine.Refusal("this engine embeds only text. Leave the attachments out.")
    if unknown := sorted(set(request.params) - EMBED_PARAMS):
        raise engine.Refusal(f"this engine has no parameter '{unknown[0]}' for embeddings. Leave it out.")
    chosen = request.params.get("prompt_name") or sentence_settings.get("default_prompt_name")
    if chosen and chosen not in named_prompts:
        raise engine.Refusal(f"the model has no prompt '{chosen}'. Give one of {sorted(named_prompts)} as prompt_name.")
    prefix = named_prompts.get(chosen) or ""
    if prefix and not modes.get("include_prompt", True):
        raise engine.Refusal("this engine lacks the model's include_prompt=false. Use the built-in engine.")
    text = (prefix + request.prompt).lower() if text_settings.get("do_lower_case") else prefix + request.prompt
    whole = tokenizer.encode(text, verbose=False)
    if len(whole) <= longest or not request.params.get("truncate"):
        return within(longest, whole, " Or pass truncate=true."), 0
    return tokenizer.encode(text, truncation=True, max_length=longest), len(whole) - longest


def finish_vector(vector: torch.Tensor, params: dict[str, Any]) -> torch.Tensor:
    most = sentence_settings.get("truncate_dim") or len(vector)
    if (params.get("dimensions") or 0) > most:
        raise engine.Refusal(f"the model's embeddings have only {most} numbers. Lower 'dimensions'.")
    vector = vector[: params.get("dimensions")]
    normalizes = "Normalize" in layers if params.get("normalize") is None else params["normalize"]
    return (torch.nn.functional.normalize(vector, dim=0) if normalizes else vector)[:most]


def embed(batch: list[engine.Request]) -> list[engine.Answer]:
    prompts = [tokens_to_embed(request) for request in batch]
    outputs = model(**padded([ids for ids, _ in prompts], on_left=False)).last_hidden_state.float()
    answers: list[engine.Answer] = []
    for request, (ids, dropped), states in zip(batch, prompts, outputs):
        vector = finish_vector(poolings[pooling](states[: len(ids)]), request.params)
        meta = {"prompt_tokens": len(ids), **({"dropped_tokens": dropped} if dropped else {})}
        answers.append(engine.Reply(embedding=vector, meta=meta))
    return answers


if embeds:
    poolings = {
        "mean": lambda states: states.mean(0),
        "cls": lambda states: states[0],
        "lasttoken": lambda states: states[-1],
    }
    layers = {module["type"].rpartition(".")[2] for module in read_settings("modules.json")}
    modes = read_settings("1_Pooling/config.json")
    chosen_modes = [key.split("_")[2] for key in modes if key.startswith("pooling_mode_") and modes[key]]
    pooling = modes.get("pooling_mode") or "+".join(chosen_modes) or "mean"
    if pooling not in poolings or layers - {"Transformer", "Pooling", "Normalize"}:
        sys.exit(f"This engine lacks the model's pooling ({pooling}) or one of its layers {sorted(layers)}. Try vllm.")
    text_settings = read_settings("sentence_bert_config.json")
    sentence_settings = read_settings("config_sentence_transformers.json")
    named_prompts = sentence_settings.get("prompts") or {}
    longest = text_settings.get("max_seq_length") or min(context, tokenizer.model_max_length)
else:
    ends = model.generation_config.eos_token_id
    end_tokens = set(ends if isinstance(ends, list) else [ends])
size = config.params.get("batch_size") or 16
engine.serve_batches(embed if embeds else complete, size, dtype=model.dtype, mixed_params=True)
