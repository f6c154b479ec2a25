"""SciPy's tests that are known to fail on Talweg's solvers: each reason, and the tests' names."""

EXPECTED_FAILURES = {
    "It wants 7 digits of SciPy's covariance, of which 5 are right.": "TestCurveFit.test_gh4555b",
    "It counts the calls or steps of SciPy's own method.": (
        r"Test(Dogbox|TRF)\.test_full_result$|TestBasinHopping.test_njev"
        r"|TestOptimizeNoWrapper\w+\.test_(bfgs|neldermead|neldermead_initial_simplex)$"
        r"|TestOptimizeSimple.test_l_bfgs_b$|TestNewton.test_(gh17570_defaults|newton_full_output)"
        r"|TestDualAnnealing.test_(gradient_gnev|nb_fun_call)|TestRoot.test_(f_size|tol_parameter)"
        r"|TestBracket.test_minimize_scalar_success_false"
        r"|TestDifferentialEvolutionSolver.test_vectorized$"
    ),
    "It wants a failure where Talweg finds the answer.": (
        "TestNewton.test_deriv_zero_warning|test_zero_der_nz_dp|test_gh_14486_converged_false"
        "|test_gh_9608_preserve_array_shape|TestTRF_linear.test_sparse_ill_conditioned"
    ),
    "It wants a warning that an argument is ignored, and Talweg uses the argument.": (
        r"TestRoot.test_gh_10370|TestDualAnnealing.test_\w+_(options|kwargs)_bounds"
    ),
    "It takes a value that underflows to zero for a root.": (
        "TestBracketMethods.test_(aps|chandrupatla)_collection"
    ),
    "It reads the wording or the private fields of SciPy's exception.": (
        r"test_gh9551_raise_error_if_disp_true|test_gh18171\[(brentq|bisect)"
    ),
    "It starts from NaN, which Talweg refuses.": "TestOptimizeSimple.test_bfgs_nan$",
}
