# Products and decompositions.

const Matrix2 = Tensor{<:Any,2}

function promoted(tensors::Tensor...)
    T = promote_type(map(eltype, tensors)...)
    map(x -> as_type(T, x), tensors)
end

# Raddle sees the transposes.
Base.:*(a::Matrix2, b::Matrix2) = scoped(() -> apply(Val(:matmul), promoted(b, a)...))
Base.:*(a::Matrix2, b::Tensor{<:Any,1}) = scoped(() -> apply(Val(:matmul), promoted(b, a)...))
Base.transpose(x::Matrix2) = reversed(x)
Base.adjoint(x::Matrix2) = scoped(() -> reversed(conj(x)))

LinearAlgebra.dot(a::Tensor, b::Tensor) = scoped(() -> apply(Val(:vecdot), promoted(vec(a), vec(b))..., Int32(-1))[])
LinearAlgebra.norm(x::Tensor, p::Real = 2) =
    scoped(() -> apply(Val(:linalg_vector_norm), floating(x), nothing, Int32(0), Float64(p), false)[])
LinearAlgebra.tr(x::Matrix2) = scoped(() -> apply(Val(:linalg_trace), x)[])

floating(x::Tensor) = as_type(float(eltype(x)), x)

"The results of a solver on `x`, all in Julia's order."
decompose(name::Val, count, x::Matrix2, options...) =
    scoped(() -> map(reversed, apply_several(name, count, reversed(floating(x)), options...)))

LinearAlgebra.svd(x::Matrix2; full::Bool = false) = SVD(decompose(Val(:linalg_svd), 3, x, full)...)
LinearAlgebra.svdvals(x::Matrix2) = only(decompose(Val(:linalg_svdvals), 1, x))
"`(; Q, R)`, where `Q` is thin."
LinearAlgebra.qr(x::Matrix2) = NamedTuple{(:Q, :R)}(decompose(Val(:linalg_qr), 2, x, false))
LinearAlgebra.det(x::Matrix2) = scoped(() -> only(decompose(Val(:linalg_det), 1, x))[])
Base.inv(x::Matrix2) = only(decompose(Val(:linalg_inv), 1, x))

for N in 1:2
    @eval Base.:\(a::Matrix2, b::Tensor{<:Any,$N}) =
        scoped(() -> reversed(apply(Val(:linalg_solve), map(reversed ∘ floating, promoted(a, b))...)))
end

"The `Eigen` of a Hermitian matrix, from its lower triangle."
eigh(x::Matrix2) = Eigen(decompose(Val(:linalg_eigh), 2, x)...)

"""
    truncated_svd(x; max_rank, cutoff) -> (; U, S, Vt, discarded)

Keeps at most `max_rank` singular values, and no more than it takes to discard at most the share `cutoff` of the sum
of their squares.
"""
function truncated_svd(x::Matrix2; max_rank = nothing, cutoff = nothing)
    something(max_rank, 0) >= 0 && something(cutoff, 0) >= 0 || throw(ArgumentError("a bound cannot be negative"))
    scoped() do
        U, S, Vt, discarded =
            decompose(Val(:linalg_truncated_svd), 4, x, Int64(something(max_rank, -1)), Float64(something(cutoff, -1)))
        (; U, S, Vt, discarded = discarded[])
    end
end
