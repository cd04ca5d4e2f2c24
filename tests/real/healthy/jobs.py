"""Batch jobs:  jobs.py NAME.  Each prints a line for each step."""

import random
import sys


def transformers():
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    torch.set_num_threads(1)
    shape = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = BertForSequenceClassification(
        BertConfig(vocab_size=2000, intermediate_size=128, **shape)
    )
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(400):
        tokens = torch.randint(2000, (8, random.randint(16, 48)))
        loss = model(tokens, labels=tokens[:, 0] % 2).loss
        loss.backward(), optimizer.step(), optimizer.zero_grad()
        yield loss.item()


def pandas():
    import numpy
    import pandas

    for _ in range(400):
        keys = numpy.random.randint(50, size=random.randint(1000, 5000))
        table = pandas.DataFrame({"key": keys.astype(str), "value": numpy.sqrt(keys)})
        means = table.groupby("key").mean().reset_index()
        yield len(table.merge(means, on="key").head(100).to_csv())


def sklearn():
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import cross_val_score

    for _ in range(80):
        samples, labels = make_classification(random.randint(100, 300))
        yield cross_val_score(RandomForestClassifier(5), samples, labels, cv=3).mean()


def sqlalchemy():
    from sqlalchemy import create_engine, delete, select
    from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

    class Base(DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "items"
        id: Mapped[int] = mapped_column(primary_key=True)
        name: Mapped[str]

    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    for step in range(1500):
        with Session(engine) as session, session.begin():
            session.add_all(Item(name=f"item {step} {n}") for n in range(random.randint(5, 30)))
            yield len(session.scalars(select(Item).where(Item.name.like("%1"))).all())
            session.execute(delete(Item))


for result in globals()[sys.argv[1]]():
    print(result, flush=True)
