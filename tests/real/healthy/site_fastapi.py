"""GET /N answers with N validated rows."""

from fastapi import FastAPI
from pydantic import BaseModel

application = FastAPI()


class Row(BaseModel):
    id: int
    name: str


@application.get("/{count}")
def rows(count: int) -> list[Row]:
    return [Row(id=n, name=f"row {n}") for n in range(count)]
