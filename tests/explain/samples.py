"""Messages in the wording of PyTorch 2.13 and JAX 0.10, each with the claims that are in it."""

HEADER = "Recompiling function f in /app/m.py:2\n    triggered by the following guard failure(s):\n"
WHERE = "  # if n % 6 == 0:  # app/m.py:3 in f (_dynamo/variables/tensor.py:2606 in evaluate_expr)"
ZERO_ONE = (
    "  # x + 1  # app/m.py:3 in f (due to 0/1 specialization in the framework; to avoid "
    "specialization try torch._dynamo.decorators.mark_unbacked(tensor, dim))"
)
STACK = '\n    - User stack trace:\n    -   File "/app/m.py", line 3, in f\n    -     n > 100'

DYNAMO = {
    f"{HEADER}    - 0/0: (x.size()[0] % 16) == 0{WHERE}": ["x_0 % 16 == 0"],
    f"{HEADER}    - 0/1: 2 <= x.size()[1]{ZERO_ONE}\n    - 0/0: n == 15{WHERE}{STACK}": [
        "2 <= x_1",
        "n == 15",
    ],
    f"{HEADER}    guard 0 failures:\n    - 0/0: 2 <= x.size()[1]{ZERO_ONE}; 13 <= k{WHERE}": [
        "2 <= x_1",
        "13 <= k",
    ],
    f"{HEADER}    - !0/1/0: len(xs) == 12{WHERE}": ["len_xs == 12"],
    f"{HEADER}    - 0/0: tensor 'd['k']' size mismatch at index 1. expected 19, actual 23": [
        "d_k_1 == 19"
    ],
    f"{HEADER}    - 0/0: tensor 'x' stride mismatch at index 0. expected 12, actual 1": [
        "x_stride_0 == 12"
    ],
    "torch._dynamo hit config.recompile_limit (8)\n    function: 'f' (/app/m.py:2)\n"
    "    last reason: 1/2: tensor 'x' rank mismatch. expected 2, actual 3": ["x_ndim == 2"],
    f"    last reason: 1/2: 2 <= x.size()[0] <= 64{WHERE}": ["2 <= x_0 and x_0 <= 64"],
    "AssertionError: Guard check failed: 3/1: a.size()[0] == b.size()[0]  # (unknown source)": [
        "a_0 == b_0"
    ],
    "please create an issue.Guard fail reason: 4/1: (a.size()[1] % 19) == 0  # (unknown source)": [
        "a_1 % 19 == 0"
    ],
    "| +- LAMBDA_GUARD: 12 <= L['x'].size()[0]  # m.py:3 in f": ["12 <= x_0"],
}
RUN_TIME = {
    "RuntimeError: Expected Eq(Mod(u0, 15), 0) but received 7": ["u0 % 15 == 0"],
    "Error: Expected 2*u0 + u1 >= -14 but received 3": ["2*u0 + u1 >= -14"],
    "Error: Expected Ne(Mod(s77, 100), 1) to be True but received 101": ["s77 % 100 != 1"],
    "Error: Expected s3 >= 2 to be True but received 1": ["s3 >= 2"],
    "RuntimeError: Ne(Mod(u3, 12), 1)": ["u3 % 12 != 1"],
    "input_handles[0]: unmatched dim value at 1, expected: 14, but got: 5": [
        "input_handles_0_1 == 14"
    ],
    "input_handles[1]: dim value is too small at 0, expected it to be >= 2, but got: 1": [
        "input_handles_1_0 >= 2"
    ],
    "input_handles[1]: dim value is too large at 0, expected to be <= 64, but got: 70": [
        "input_handles_1_0 <= 64"
    ],
    "input_handles[0]: unmatched stride value at 1, expected: 1, but got: 5": [
        "input_handles_0_stride_1 == 1"
    ],
    "AssertionError: expected size 4==4, stride 1==12 at dim=0": ["tensor_stride_0 == 12"],
    "Expected input at *args[0].shape[1] to be <= 64, but got 70": ["args_0_1 <= 64"],
    "Expected input at mask.shape[0] to be equal to 18, but got 9. If you": ["mask_0 == 18"],
    "Expected input x.shape[0] = 8 to be of the form 2*s3 + 1, where s3 is an integer": [
        "(x_0 - 1) % 2 == 0"
    ],
}
JAX = {
    "add got incompatible shapes for broadcasting: (a, 1, 3), (2*b - 1, c, 3).": ["a == 2*b - 1"],
    "Incompatible shapes for broadcasting: shapes=[(a, c), (b,), (1, 1)]": ["c == b"],
    "Incompatible types for broadcasting: input type=float32[a,1] and requested "
    "type=float32[2,b,c]": ["a == b"],
    "in the target broadcast shape; got operand of shape (a,), target broadcast shape "
    "(2, max(b, 4)), broadcast_dimensions (1,)": ["a == max(b, 4)"],
    "Cannot divide evenly the sizes of shapes (a, a) and (-1, b). The remainder mod(a^2, - b) "
    "should be 0.": ["a**2 % (-b) == 0"],
    "cannot reshape array of shape (a, 3) (size 3*a) into shape (b, 2) (size 2*b)": ["3*a == 2*b"],
    "dot_general requires contracting dimensions to have the same shape, got (a,) and "
    "(floordiv(b, 12),).": ["a == b//12"],
    "select cases must have the same shapes, got [(b, 1), (a, c)].": ["b == a and 1 == c"],
    "All input arrays must have the same shape. Got (a, 3), (b, 3).": ["a == b"],
    "concatenated: concatenating along dimension 1 for shapes (a, 3), (b, 4).": ["a == b"],
    "Incompatible types for matmul arguments: float32[a,3,c] and float32[b,c,5]": ["a == b"],
    "Incompatible reduction dimensions: lhs.shape=(b, 3) lhs_names=jk rhs.shape=(4, a) "
    "rhs_names=ij": ["b == a"],
    "vmap got inconsistent sizes for array axes to be mapped:\n"
    "  * most axes (2 of them) had size a, e.g. axis 0 of argument x of type float32[a];\n"
    "  * one axis had size b + 1: axis 0 of argument y of type float32[b + 1]": ["a == b + 1"],
    "scan got values with different leading axis sizes: a, max(b, 2).": ["a == max(b, 2)"],
    "cond branches must have equal output types but they differ.\n\nThe output of true_fun has "
    "type float32[a] but the corresponding output of false_fun has type float32[b], so": ["a == b"],
    "which has size not equal to one, got shape=(3, a) and dimensions=(1,)": ["a == 1"],
    "array split does not result in an equal division: rest is mod(a, 12)": ["a % 12 == 0"],
    "Symbolic dimension 'a + 1' used in a context that requires a constant": ["a + 1 == 2"],
}
SAMPLES = DYNAMO | RUN_TIME | JAX
