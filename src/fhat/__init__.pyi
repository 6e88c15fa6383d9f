from . import datasets as datasets
from . import folds as folds
from .assess.compare import compare as compare
from .assess.cross_validation import cross_validate as cross_validate
from .assess.simulation.scenario import Scenario as Scenario
from .core.fit import Fit as Fit
from .errors import DataError as DataError
from .errors import FhatError as FhatError
from .errors import FhatWarning as FhatWarning
from .errors import FileError as FileError
from .errors import FormulaError as FormulaError
from .errors import MissingExtraError as MissingExtraError
from .errors import NotAvailableError as NotAvailableError
from .errors import SettingError as SettingError
from .errors import UnsuitableError as UnsuitableError
from .files.reading import read as read
from .models.discriminant.lda import lda as lda
from .models.discriminant.naive_bayes import naive_bayes as naive_bayes
from .models.discriminant.qda import qda as qda
from .models.generalized.logistic import logistic as logistic
from .models.linear.lm import lm as lm
from .models.neighbours.knn import knn as knn
from .models.smooth.smooth_spline import smooth_spline as smooth_spline
from .numerics.randomness import RRandom as RRandom
from .numerics.threads import set_threads as set_threads
from .reports.page import report as report

__version__: str
