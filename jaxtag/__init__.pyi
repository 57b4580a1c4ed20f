from . import bdt as bdt
from . import clustering as clustering
from . import data as data
from . import devices as devices
from . import images as images
from . import inputs as inputs
from . import kinematics as kinematics
from . import labelled as labelled
from . import metrics as metrics
from . import mixtures as mixtures
from . import models as models
from . import report as report
from . import simulation as simulation
from . import studies as studies
from . import substructure as substructure
from . import training as training
from .defaults import default_recipe as default_recipe
from .defaults import default_tagger as default_tagger
from .errors import JaxtagError as JaxtagError
from .evaluation import evaluate as evaluate
from .export import export_onnx as export_onnx
from .jets import Jets as Jets
from .labelled import Labelled as Labelled
from .loading import load_for_training as load_for_training
from .loading import load_labelled as load_labelled
from .tagger import Tagger as Tagger

__version__: str
