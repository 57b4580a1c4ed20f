from . import bdt as bdt
from . import clustering as clustering
from . import data as data
from . import devices as devices
from . import images as images
from . import inputs as inputs
from . import kinematics as kinematics
from . import metrics as metrics
from . import models as models
from . import report as report
from . import simulation as simulation
from . import substructure as substructure
from . import training as training
from .errors import JaxtagError as JaxtagError
from .jets import Jets as Jets
from .tagger import Labelled as Labelled
from .tagger import Tagger as Tagger

__version__: str
