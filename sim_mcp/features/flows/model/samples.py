"""Made-up text, for the `inputRandom...` commands and a script's `faker`."""

from random import Random
from string import ascii_lowercase, digits

WORDS = {
    "first": "Ada Alan Amara Carlos Chloe Daniel Elena Farah Hugo Ines Jonas Kenji Lena Maya Noah "
    "Olivia Priya Sofia Tomas Zoe",
    "last": "Adams Baker Castro Diaz Evans Fischer Garcia Hansen Ito Jones Khan Lopez Martin Novak "
    "Okafor Patel Rossi Silva Turner Weber",
    "city": "Athens Berlin Boston Cairo Denver Dublin Lagos Lima Lisbon Madrid Nairobi Osaka Oslo "
    "Paris Seoul Sydney Toronto Vienna",
    "country": "Brazil Canada Chile Denmark Egypt France Germany Ghana India Italy Japan Kenya "
    "Mexico Norway Peru Poland Spain Vietnam",
    "color": "black blue cyan gold green grey indigo ivory lime magenta olive orange pink purple "
    "red silver teal white yellow",
    "word": "alias amet aqua autem culpa dolor enim esse ipsum iure lorem magna modi natus odio "
    "porro quia sed tempora velit",
}


def sample(kind: str, length: int, rng: Random) -> str:
    """Text of a kind. `length` counts only for `text` and `number`, and 0 stands for 8."""
    length = length or 8
    match kind:
        case "text":
            return "".join(rng.choices(ascii_lowercase + digits, k=length))
        case "number":
            return rng.choice(digits[1:]) + "".join(rng.choices(digits, k=length - 1))
        case "person":
            return f"{sample('first', 0, rng)} {sample('last', 0, rng)}"
        case "email":
            # The domain is reserved, so no stranger gets the app's mail.
            return f"{sample('first', 0, rng).lower()}.{sample('text', 8, rng)}@example.com"
    return rng.choice(WORDS[kind].split())
