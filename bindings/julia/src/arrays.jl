# Indexing, shapes and reductions.

const Index = Union{Integer,OrdinalRange{<:Integer},Colon}

"The arguments of `raddle_slice`."
function slices(x::Tensor, indices)
    ranges = reverse(map(i -> i isa Integer ? (i:i) : i, to_indices(x, indices)))
    @boundscheck checkbounds(x, reverse(ranges)...)
    start(r) = isempty(r) ? 0 : first(r) - 1
    stop(r) = isempty(r) ? 0 : step(r) > 0 ? last(r) : last(r) > 1 ? last(r) - 2 : typemin(Int64)
    (Int64[map(start, ranges)...], Int64[map(stop, ranges)...], listed(map(step, ranges))...)
end

function extract(x::Tensor{T,N}, indices) where {T,N}
    scoped() do
        part = apply(Val(:slice), x, slices(x, indices)...)
        kept = Tuple(size(part, dim) for dim in 1:N if !(indices[dim] isa Integer))
        isempty(kept) ? only(Array(part)) : reshape(copy(part), kept)
    end
end
Base.getindex(x::Tensor{T,N}, indices::Vararg{Index,N}) where {T,N} = extract(x, indices)

function assign!(x::Tensor{T}, value::Tensor, indices) where {T}
    if x.is_shared
        call(Val(:eval_into), as_type(T, value), apply(Val(:slice), x, slices(x, indices)...))
    else
        call(Val(:write_slice), x, slices(x, indices)..., value)
    end
end

function Base.setindex!(x::Tensor{T,N}, value, indices::Vararg{Index,N}) where {T,N}
    sizes = map(length, to_indices(x, indices))
    scoped(() -> assign!(x, value isa Number ? operand(T, value, device(x)) : reshape(operand(T, value, device(x)), sizes), indices))
    x
end

Base.copy(x::Tensor) = apply(Val(:copy), x)
Base.deepcopy_internal(x::Tensor, copies::IdDict) = get!(() -> copy(x), copies, x)
Base.reshape(x::Tensor, sizes::Dims) = apply(Val(:reshape), x, shape_of(sizes)...)
Base.permutedims(x::Tensor, order) = apply(Val(:permute_dims), x, shape_of([axis_of(x, dim) for dim in order])...)
Base.conj(x::Tensor{<:Complex}) = apply(Val(:conj), x)
Base.:(==)(a::Tensor, b::Tensor) = size(a) == size(b) && scoped(() -> all(a .== b))

for (f, name) in (sum => :sum, prod => :prod, maximum => :max, minimum => :min, any => :any, all => :all)
    @eval function Base.$(nameof(f))(x::Tensor; dims = :)
        axes = dims isa Colon ? (nothing, Int32(0)) : listed([ndims(x) - dim for dim in dims if dim <= ndims(x)])
        scoped() do
            total = apply($(Val(name)), x, axes..., !(dims isa Colon))
            dims isa Colon ? only(Array(total)) : total
        end
    end
end
