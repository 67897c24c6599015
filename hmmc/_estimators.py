"""The estimators. Each pairs the shared machinery with one emission family, under hmmlearn's names."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from hmmc import emissions
from hmmc._arguments import Seed
from hmmc._fitting import Fitting
from hmmc._queries import Queries
from hmmc.emissions import _covariance as covariance

N_ITER = 1000


class BaseHMM(Fitting, Queries):
    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments, untouched, as scikit-learn requires."""
        self.__dict__.update(arguments)
        del self.__dict__["self"]


class NamedHMM(BaseHMM):
    """An estimator whose family's settings are among its own."""

    _family_type: ClassVar[type[emissions.Emission]]
    _settings: ClassVar[Any]

    def __init_subclass__(cls, family: type[emissions.Emission] | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if family is not None:
            cls._family_type, cls._settings = family, itemgetter(*inspect.signature(family).parameters)

    def _make_family(self) -> Any:
        return self._family_type(*self._settings(self.__dict__))

    @property
    def n_features(self) -> int | None:
        """The number of columns, or of symbols: as it was given, or else as the parameters have it."""
        given = self.__dict__.get("n_features")
        return self._family()._n_columns(self.__dict__) if given is None else given

    @n_features.setter
    def n_features(self, value: int | None) -> None:
        self.__dict__["n_features"] = value


class HMM(BaseHMM):
    """A hidden Markov model with any emission family.

    Parameters
    ----------
    n_components : int, default=1
        The number of states.
    emission : hmmc.emissions.Emission or dict, optional
        By default, ``Gaussian()``. Its parameters, such as ``means_``, become attributes of the model.
        A dict gives each column a family of its own; see :class:`~hmmc.emissions.Mixed`.
    startprob_prior, transmat_prior : float or array-like, default=1.0
        Dirichlet priors on the start and on each row of transitions; 2 adds one to every count.
    algorithm : {"viterbi", "map"}, default="viterbi"
        How ``predict`` and ``decode`` choose states.
    random_state : int, RandomState or Generator, optional
    n_iter : int, default=1000
        The most iterations that the final run of EM may take.
    tol : float, optional
        EM has converged when the log-likelihood changes by less than this. The default is 1e-4, plus
        1e-9 for each observation.
    verbose : bool, default=False
        Show a progress bar.
    params, init_params : str, optional
        The letters of the parameters that a fit changes, and of those that it starts itself: "s" for
        the start, "t" for the transitions, and the family's own. By default, all. With
        ``init_params=""``, a fit is one run of EM from the values that you have set.
    n_init : int, optional
        The number of starts that a fit tries, if it starts the emissions itself; 1 is one run of plain
        EM. By default, from 4 to 48, as the family and the number of states call for.
    learning_rate : float, default=0.1
        The step size of ``partial_fit``.
    end_state : bool, default=False
        Whether to model where sequences end, with ``endprob_``.
    stationary : bool, default=False
        Whether every sequence starts from the stationary distribution of ``transmat_``. ``startprob_``
        is then a result, and is not read.
    left_to_right : bool or int, default=False
        Start a fit in state 0, with moves that stay or go on by at most this many states.
    n_jobs : int, optional
        The most threads to use; by default, every core. Results do not depend on it.

    Attributes
    ----------
    startprob_ : ndarray of shape (n_components,)
    transmat_ : ndarray of shape (n_components, n_components)
        Row i is the distribution of the next state, given state i and that there is a next. If you set
        it to a SciPy sparse matrix, costs follow its entries, and a fit keeps to them.
    transcoef_ : ndarray of shape (n_components, n_components, n_covariates)
        After a fit with covariates, what each adds to the logit of each move, against that of staying.
    covariate_means_ : ndarray of shape (n_covariates,)
        The covariates at which the transitions are ``transmat_``; zeros if it is not set.
    endprob_ : ndarray of shape (n_components,)
        The chance that a sequence ends after each state, if ``end_state`` or if you set it.
    converged_ : bool
    monitor_ : ConvergenceMonitor

    Examples
    --------
    >>> import hmmc
    >>> model = hmmc.HMM(2, hmmc.emissions.Poisson(), random_state=0).fit([1, 0, 2, 1, 20, 22, 18, 20])
    >>> model.lambdas_.round(2).tolist()
    [[1.0], [20.0]]
    """

    def __init__(
        self,
        n_components: int = 1,
        emission: emissions.Emission | Mapping[Any, emissions.Emission] | None = None,
        *,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str | None = None,
        init_params: str | None = None,
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    emission: emissions.Emission | Mapping[Any, emissions.Emission] | None

    def _make_family(self) -> emissions.Emission:
        if isinstance(self.emission, Mapping):
            return emissions.Mixed(self.emission)
        if self.emission is not None and not isinstance(self.emission, emissions.Emission):
            raise ValueError(
                f"emission must be a family such as hmmc.emissions.Poisson(), not {self.emission!r}"
            )
        return self.emission or emissions.Gaussian()


class CategoricalHMM(NamedHMM, family=emissions.Categorical):
    """A hidden Markov model that emits symbols: integers from 0, strings, or anything hashable.

    It takes the parameters of :class:`HMM` and of :class:`~hmmc.emissions.Categorical`; "e" is the
    letter of ``emissionprob_``. hmmlearn's ``implementation`` is accepted and has no effect.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_components, n_features)
    symbols_ : ndarray of shape (n_features,)
        The symbol of each column, unless they are integers.

    Examples
    --------
    >>> import hmmc
    >>> model = hmmc.CategoricalHMM(2, random_state=0).fit("aaaaaaaabbbbbbbbaaaaaaaa")
    >>> model.predict("aabb")
    array([0, 0, 1, 1])
    """

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str | None = None,
        handle_unknown: str = "missing",
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    emissionprob_: Any
    symbols_: Any

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters; ``n_features`` as it was given, not as a fit found it."""
        return {name: self.__dict__[name] for name in self._get_param_names()}


class GaussianHMM(NamedHMM, family=emissions.Gaussian):
    """A hidden Markov model with Gaussian emissions.

    It takes the parameters of :class:`HMM` and of :class:`~hmmc.emissions.Gaussian`; "m" and "c" are
    the letters of ``means_`` and ``covars_``. hmmlearn's ``implementation`` is accepted and has no effect.

    Attributes
    ----------
    means_ : ndarray of shape (n_components, n_features)

    Examples
    --------
    >>> import hmmc
    >>> model = hmmc.GaussianHMM(2, random_state=0).fit([0.1, -0.2, 0.1, 5.2, 4.9, 4.9])
    >>> model.predict([0.0, 5.0])
    array([0, 1])
    """

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = 0,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    covariance_type: str
    means_: Any

    @property
    def covars_(self) -> Any:
        """Each state's covariance matrix, of shape (n_components, n_features, n_features).

        It may be set in that shape, or as (n_components,) if spherical, (n_components, n_features) if
        diag, and (n_features, n_features) if tied.
        """
        own = self.__dict__
        if "covars_" not in own:
            raise AttributeError("covars_ is not set: call fit, or set it")
        with suppress(KeyError, ValueError):  # it stays as it was set until it suits the means
            means, covars = self._family()._arrays(own, self.n_components)
            if getattr(own["covars_"], "shape", None) != (*means.shape, means.shape[1]):
                own["covars_"] = covariance.as_matrices(covars, means)  # kept, so that changes to it count
        return own["covars_"]

    @covars_.setter
    def covars_(self, covars: ArrayLike) -> None:
        self.__dict__["covars_"] = covars

    def _saved_state(self) -> dict[str, Any]:
        state = super()._saved_state()
        with suppress(KeyError, ValueError):
            _, covars = self._family()._arrays(state, self.n_components)
            state["covars_"] = covariance.own_form(covars, self.covariance_type)
        return state


class GMMHMM(NamedHMM, family=emissions.GaussianMixture):
    """A hidden Markov model whose states emit from mixtures of Gaussians.

    It takes the parameters of :class:`HMM` and of :class:`~hmmc.emissions.GaussianMixture`, which gives
    the shapes of ``weights_``, ``means_`` and ``covars_``; their letters are "w", "m" and "c".
    hmmlearn's ``implementation`` is accepted and has no effect.
    """

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    weights_: Any
    means_: Any
    covars_: Any


class PoissonHMM(NamedHMM, family=emissions.Poisson):
    """A hidden Markov model that emits counts of events.

    It takes the parameters of :class:`HMM` and of :class:`~hmmc.emissions.Poisson`; "l" is the letter
    of ``lambdas_``. hmmlearn's ``implementation`` is accepted and has no effect.

    Attributes
    ----------
    lambdas_ : ndarray of shape (n_components, n_features)
    """

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str | None = None,
        *,
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    lambdas_: Any


class MultinomialHMM(NamedHMM, family=emissions.Multinomial):
    """A hidden Markov model that emits counts of symbols over a number of trials.

    It takes the parameters of :class:`HMM` and of :class:`~hmmc.emissions.Multinomial`; "e" is the
    letter of ``emissionprob_``. hmmlearn's ``implementation`` is accepted and has no effect.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (n_components, n_features)
    """

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str | None = None,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    emissionprob_: Any


class AutoregressiveHMM(NamedHMM, family=emissions.Autoregressive):
    """A switching autoregression: AR(p) for one column, and VAR(p) for several.

    It takes the parameters of :class:`HMM` and of :class:`~hmmc.emissions.Autoregressive`; "m", "a" and
    "c" are the letters of ``intercepts_``, ``coefs_`` and ``covars_``.

    Attributes
    ----------
    intercepts_ : ndarray of shape (n_components, n_features)
    coefs_ : ndarray of shape (n_components, order, n_features, n_features)
        ``coefs_[k, i]`` multiplies the row i + 1 steps back.
    covars_ : ndarray of shape (n_components, n_features, n_features)
    """

    def __init__(
        self,
        n_components: int = 1,
        order: int = 1,
        *,
        covariance_type: str = "full",
        min_covar: float = 1e-3,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = N_ITER,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmac",
        init_params: str = "stmac",
        n_init: int | None = None,
        learning_rate: float = 0.1,
        end_state: bool = False,
        stationary: bool = False,
        left_to_right: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    intercepts_: Any
    coefs_: Any
    covars_: Any
