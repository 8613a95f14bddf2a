"""Ten schemas of different kinds, each with something to ask."""


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def text(longest=24, **more):
    return {"type": "string", "maxLength": longest, **more}


def integer(lowest, highest):
    return {"type": "integer", "minimum": lowest, "maximum": highest}


def items(schema, fewest=1, most=3):
    return {"type": "array", "items": schema, "minItems": fewest, "maxItems": most}


TREE = record(leaf=integer(0, 9), children=items({"$ref": "#/$defs/tree"}, 0, 2))
PETS = [record(kind={"const": "cat"}, lives=integer(1, 9)), record(kind={"const": "dog"}, barks={"type": "boolean"})]
PRICE = {"type": "number", "exclusiveMinimum": 0, "maximum": 99.5}

SCHEMAS = {
    "Invent a person.": record(name=text(), age=integer(0, 120)),
    "Is 'I love it' positive?": {"enum": ["positive", "negative", "très neutre", None, 3]},
    "List some colours.": items(text(10, minLength=2)),
    "Invent a price.": record(price=PRICE, count=integer(-20, 20) | {"multipleOf": 5}),
    "Invent a booking.": record(day={"type": "string", "format": "date"}, code=text(pattern=r"^[A-Z]{2}-\d{3}$")),
    "Invent a pet.": {"oneOf": PETS},
    "Draw a small tree.": {"$defs": {"tree": TREE}, "$ref": "#/$defs/tree"},
    "Give a point and its label.": {"type": "array", "prefixItems": [integer(-9, 9), text(8)], "items": False},
    "Invent an address.": record(city=text(), zip={"anyOf": [integer(1000, 9999), {"type": "null"}]})
    | {"required": ["city"]},
    "Count two fruits.": {"type": "object", "additionalProperties": integer(0, 99), "maxProperties": 2},
}
