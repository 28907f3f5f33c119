# The public names. Each function is also a command, in this order on the help page.
# isort: skip_file
from .study.demo import demo as demo
from .study.check.command import check as check
from .study.init import init as init
from .study.run import run as run
from .study.steps.features import extract as extract
from .study.steps.maps import maps as maps
from .study.steps.perturbation import perturb as perturb
from .study.steps.rotation import rotate as rotate
from .study.steps.patches import patches as patches
from .study.steps.habitats import habitats as habitats
from .study.steps.harmonization import harmonize as harmonize
from .study.steps.clustering import cluster as cluster
from .study.steps.model import train as train
from .study.predict.command import predict as predict
from .study.compare.command import compare as compare
from .study.export import export as export
from .study.verify.command import verify as verify

from .errors import InputError as InputError
from .harmonization.combat import ComBat as ComBat
from .model.selectors.estimator import FeatureSelector as FeatureSelector
from .study.patch_estimator import PatchDictionary as PatchDictionary
from .study.results import Results as Results

__version__: str
