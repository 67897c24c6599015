import pytest
from models import KINDS


@pytest.fixture(params=KINDS)
def kind(request):
    """Each emission family and covariance type in turn."""
    return request.param
