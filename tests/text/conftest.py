import pytest


@pytest.fixture(scope="session")
def toy_corpus():
    """The four sentences whose relative frequencies are the toy model of the JSON format."""
    text = [
        "Mary/N Jane/N Can/M See/V Will/N",
        "Spot/N Will/M See/V Mary/N",
        "Will/M Jane/N Spot/V Mary/N",
        "Mary/N Will/M Pat/V Spot/N",
    ]
    return [[tuple(pair.split("/")) for pair in line.split()] for line in text]
