"""pydantic-core never releases the iterator of an Iterable field."""

import sys
from typing import Iterable

from pydantic import BaseModel

mode, iterations = sys.argv[1], int(sys.argv[2])


class Line(BaseModel):
    name: str
    price: float


class Basket(BaseModel):
    lines: list[Line]
    coupons: Iterable[str]


def handle(number):
    lines = [{"name": f"item{k}", "price": k / 3} for k in range(15)]
    coupons = [f"code-{number}-{k}" for k in range(2)]
    basket = Basket(lines=lines, coupons=coupons)
    return sum(line.price for line in basket.lines), len(list(basket.coupons))


for number in range(iterations):
    handle(number)
