"""The public names, for type checkers: at run time each is imported when first used."""

from talweg import estimators as estimators
from talweg import optimize as optimize
from talweg._batch import fit_batch as fit_batch
from talweg._core import InputError as InputError
from talweg._data import Table as Table
from talweg._data import read as read
from talweg._data import read_array as read_array
from talweg._data import simulate as simulate
from talweg._derivatives import grad as grad
from talweg._derivatives import hessian as hessian
from talweg._draw import plot as plot
from talweg._draw import report as report
from talweg._fit import fit as fit
from talweg._fit import fit_together as fit_together
from talweg._fit_result import FitResult as FitResult
from talweg._fit_result import compare_fits as compare_fits
from talweg._minimize import Comparison as Comparison
from talweg._minimize import MinimizeResult as MinimizeResult
from talweg._minimize import RootResult as RootResult
from talweg._minimize import compare as compare
from talweg._minimize import maximize as maximize
from talweg._minimize import minimize as minimize
from talweg._minimize import root as root
from talweg._odeint import odeint as odeint
from talweg._peaks import Peak as Peak
from talweg._peaks import PeaksResult as PeaksResult
from talweg._peaks import peaks as peaks
from talweg._plot import Landscape as Landscape
from talweg._plot import landscape as landscape
from talweg._plot import plot_guess as plot_guess
from talweg._result import Estimate as Estimate
from talweg._result import Result as Result
from talweg._saved import load as load
from talweg._saved import save as save
from talweg._train import train as train

__version__: str
