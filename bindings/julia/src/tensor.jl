# Raddle counts axes the other way round: a Julia array of size (a, b) is a row-major tensor of shape [b, a]. So
# column-major memory is shared as it is, and results come out column-major.

"""
    Tensor(A; device)

A copy of the array `A` on a device, such as "cpu" or "cuda:0". Operations on tensors are queued and fused, and run
when a result is read.
"""
mutable struct Tensor{T,N} <: AbstractArray{T,N}
    handle::Ptr{Cvoid}
    const size::Dims{N}
    # Writes go to memory that an `Array` shows too.
    is_shared::Bool
end

# In the order of `raddle_dtype`. Julia has none of the others.
const ELEMENT_TYPES = (Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Nothing, Float32,
                       Float64, Nothing, Nothing, ComplexF32, ComplexF64)

function dtype(::Type{T}) where {T}
    position = T <: Number ? findfirst(==(T), ELEMENT_TYPES) : nothing
    position === nothing && throw(ArgumentError("a Tensor cannot hold $T"))
    Int32(position - 1)
end

function Base.unsafe_convert(::Type{Ptr{Cvoid}}, x::Tensor)
    x.handle == C_NULL && throw(ArgumentError("this Tensor has been freed"))
    x.handle
end
Base.cconvert(::Type{Ptr{Cvoid}}, x::Tensor) = x

function adopt(handle::Ptr{Cvoid})
    rank, shape = Ref{Int32}(), Ref{Ptr{Int64}}()
    call(Val(:tensor_layout), handle, rank, shape, nothing)
    sizes = ntuple(i -> unsafe_load(shape[], rank[] + 1 - i), rank[])
    T = ELEMENT_TYPES[ask(Int32, Val(:tensor_dtype), handle) + 1]
    track(finalizer(free_handle, Tensor{T,length(sizes)}(handle, sizes, false)))
end

"The result of the operation `raddle_NAME`."
apply(name::Val, arguments...) = adopt(ask(Ptr{Cvoid}, name, arguments...))

function apply_several(name::Val, count, arguments...)
    handles = ntuple(_ -> Ref{Ptr{Cvoid}}(), count)
    call(name, arguments..., handles...)
    map(handle -> adopt(handle[]), handles)
end

"The two arguments that a list of integers takes."
listed(values) = (Int64[values...], Int32(length(values)))
shape_of(sizes) = listed(reverse(sizes))
axis_of(x::Tensor, dim) = 1 <= dim <= ndims(x) ? ndims(x) - dim : throw(ArgumentError("there is no dimension $dim"))

"With its axes reversed: Raddle then counts them as Julia does."
reversed(x::Tensor) = apply(Val(:permute_dims), x, listed(ndims(x)-1:-1:0)...)

function Tensor(A::AbstractArray{T}; device = default_device()) where {T}
    dense = convert(Array{T}, A)
    GC.@preserve dense apply(Val(:from_host), pointer(dense), shape_of(size(A))..., dtype(T), String(device))
end
Tensor(x::Tensor; device = Raddle.device(x)) = apply(Val(:to_device), x, String(device))
Tensor{T}(A::AbstractArray; options...) where {T} = scoped(() -> as_type(T, Tensor(A; options...)))

as_type(::Type{T}, x::Tensor) where {T} = eltype(x) === T ? x : apply(Val(:astype), x, dtype(T))

function Base.Array{T,N}(x::Tensor{S,N}) where {T,N,S}
    A = Array{S,N}(undef, size(x))
    GC.@preserve A call(Val(:to_host), x, dtype(S), pointer(A), sizeof(A))
    convert(Array{T,N}, A)
end
Base.collect(x::Tensor) = Array(x)

Base.size(x::Tensor) = x.size
device(x::Tensor) = unsafe_string(ask(Cstring, Val(:tensor_device), x))

function Base.show(io::IO, mime::MIME"text/plain", x::Tensor)
    x.handle == C_NULL && return print(io, "freed ", summary(x))
    println(io, summary(x), " on ", device(x), ":")
    Base.print_array(IOContext(io, :typeinfo => eltype(x), :compact => true), Array(x))
end
Base.show(io::IO, x::Tensor) = x.handle == C_NULL ? print(io, "freed Tensor") : print(io, "Tensor(", Array(x), ")")
