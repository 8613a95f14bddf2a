"""A Pydantic class in the place of a JSON schema."""

import enum
from typing import Literal

import pydantic

import promptherd
from parity.scripted import make_scripted


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Cat(pydantic.BaseModel, extra="forbid"):
    kind: Literal["cat"]
    lives: int = pydantic.Field(ge=1, le=9)


class Dog(pydantic.BaseModel, extra="forbid"):
    kind: Literal["dog"]
    size: Size | None


class Home(pydantic.BaseModel, extra="forbid"):
    pet: Cat | Dog = pydantic.Field(discriminator="kind")


def test_a_class_shapes_the_answers_of_a_campaign_and_of_one_prompt(client: promptherd.Client, tmp_path) -> None:
    model = make_scripted(tmp_path / "model", [])
    prompts = [{"prompt": "One"}, {"prompt": "Two", "params": {"json_schema": Dog}}]
    campaign = client.submit(prompts, model=model, json_schema=Home, max_tokens=100)
    campaign.wait()
    home, dog = campaign.results()
    assert isinstance(Home.model_validate(home.json).pet, (Cat, Dog))
    assert Dog.model_validate(dog.json).kind == "dog"
