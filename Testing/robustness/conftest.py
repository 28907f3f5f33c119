import pandas as pd
import pytest


@pytest.fixture
def lidc(data):
    cohort = pd.read_csv(data / "lidc/cohort.csv")
    return cohort.assign(**{role: [str(data / "lidc" / name) for name in cohort[role]] for role in ("image", "mask")})


@pytest.fixture
def nodules(lidc):
    return lidc[5::125]
