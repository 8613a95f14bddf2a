"""Tiny random vision models with their processors, and what transformers makes of requests to them."""

import functools
from unittest import mock

import torch
import transformers
from PIL import Image
from transformers.image_utils import load_image
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

from parity.checkpoints import VOCABULARY, byte_level, split_words

# It drops a content that is a string, as some published ones do.
IDEFICS3_TEMPLATE = (
    "{{ bos_token }}{% for turn in messages %}{{ turn.role | upper }}: {% for part in turn.content %}"
    "{% if part.type == 'image' %}<image>{% elif part.type == 'text' %}{{ part.text }}{% endif %}"
    "{% endfor %}<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}ASSISTANT:{% endif %}"
)
GEMMA3_TEMPLATE = (
    "{{ bos_token }}{% for turn in messages %}<start_of_turn>{{ turn.role + '\n' }}"
    "{% if turn.content is string %}{{ turn.content | trim }}{% else %}{% for part in turn.content %}"
    "{{ '<start_of_image>' if part.type == 'image' else part.text | trim }}{% endfor %}{% endif %}"
    "<end_of_turn>\n{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)
DECODER = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "num_hidden_layers": 2,
    "max_position_embeddings": 2048,
    "vocab_size": VOCABULARY,
    "bos_token_id": None,
    "eos_token_id": None,
    "pad_token_id": None,
}
# As in published models, the patches leave a few pixels over.
ENCODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "image_size": 44,
    "patch_size": 7,
}
COLOURS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.5, 0.3]}


def tokenizer_with(special, **named):
    trained = byte_level(split_words(r"\p{N}"))
    trained.add_special_tokens(["<bos>", *special, *named.values()])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=trained, bos_token="<bos>", extra_special_tokens=named)


def idefics3(**settings):
    places = [f"<row_{row}_col_{column}>" for row in range(1, 4) for column in range(1, 4)]
    tokenizer = tokenizer_with(["<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>", *places])
    sizes = {"size": {"longest_edge": 132}, "max_image_size": {"longest_edge": 44}}
    pictures = Idefics3ImageProcessorPil(**COLOURS | sizes | settings)
    processor = transformers.Idefics3Processor(pictures, tokenizer, image_seq_len=9, chat_template=IDEFICS3_TEMPLATE)
    config = transformers.Idefics3Config(
        text_config=dict(DECODER), vision_config=ENCODER, image_token_id=processor.image_token_id, pad_token_id=None
    )
    return processor, config


def gemma3(**settings):
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    tokenizer = tokenizer_with(["<start_of_turn>", "<end_of_turn>"], **named)
    pictures = transformers.Gemma3ImageProcessorPil(**COLOURS | {"size": {"width": 44, "height": 44}} | settings)
    processor = transformers.Gemma3Processor(pictures, tokenizer, image_seq_length=9, chat_template=GEMMA3_TEMPLATE)
    layers = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 16}
    config = transformers.Gemma3Config(
        text_config=DECODER | layers,
        vision_config=ENCODER | {"vision_use_head": False},
        mm_tokens_per_image=9,
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
    )
    return processor, config


FAMILIES = {"idefics3": idefics3, "gemma3": gemma3}


def make_vision_model(folder, family, **settings):
    """Writes a model with no end token into `folder`. `settings` go to its image processor."""
    processor, config = FAMILIES[family](**settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim == 1 and name.endswith("weight")
        parameter.data.normal_(1 if is_gain else 0, 0.2)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def request(*turns, **params):
    """Each turn is a list of texts and paths, of the user and the assistant by turns. As a worker would send it."""

    def part(item):
        return {"type": "text", "text": item} if isinstance(item, str) else {"type": "image", "path": str(item)}

    messages = [{"role": ["user", "assistant"][n % 2], "content": [*map(part, turn)]} for n, turn in enumerate(turns)]
    files = list(dict.fromkeys(str(item) for turn in turns for item in turn if not isinstance(item, str)))
    return {"prompt": "", "params": {"messages": messages, **params}, "attachments": files}


def load_processor(folder):
    if transformers.AutoConfig.from_pretrained(folder).model_type == "gemma3":
        return transformers.AutoProcessor.from_pretrained(folder)
    # Without torchvision, AutoProcessor does not find Idefics3's processor for Pillow.
    settings, _ = transformers.Idefics3Processor.get_processor_dict(folder)
    return transformers.Idefics3Processor(
        Idefics3ImageProcessorPil.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
        image_seq_len=settings["image_seq_len"],
        chat_template=settings["chat_template"],
    )


def resize_as_pillow_12(picture, size, resample, resize=Image.Image.resize, **options):
    """Pillow 13 takes the cheaper of its two passes first, which rounds some pictures differently."""
    width, height = size
    is_narrow = picture.height > picture.width * 100 and height < picture.height
    halfway = resize(picture, (picture.width, height) if is_narrow else (width, picture.height), resample, **options)
    return resize(halfway, size, resample, **options)


class Reference:
    def __init__(self, folder):
        self.folder = folder
        self.processor = load_processor(folder)

    @functools.cached_property
    def model(self):
        return transformers.AutoModelForImageTextToText.from_pretrained(self.folder, dtype=torch.float32)

    def inputs(self, asked):
        messages = asked["params"]["messages"]
        paths = [part["path"] for message in messages for part in message["content"] if part["type"] == "image"]
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        pictures = [[load_image(path) for path in paths]] if paths else None
        resize = resize_as_pillow_12 if int(Image.__version__.split(".")[0]) > 12 else Image.Image.resize
        with mock.patch.object(Image.Image, "resize", resize):
            return self.processor(text=[text], images=pictures, add_special_tokens=False, return_tensors="pt")

    def answer(self, asked):
        """The tokens of the prompt and of the greedy completion, and the log-probability of each of the latter."""
        inputs = self.inputs(asked)
        options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        output = self.model.generate(**inputs, max_new_tokens=asked["params"]["max_tokens"], **options)
        prompt = inputs["input_ids"][0].tolist()
        logprobs = [logits.log_softmax(-1).max().item() for logits in output.logits]
        return prompt, output.sequences[0, len(prompt) :].tolist(), logprobs
