# Freeing tensors promptly, and sharing memory with arrays.

function free_handle(x::Tensor)
    handle, x.handle = x.handle, C_NULL
    @ccall libraddle.raddle_tensor_free(handle::Ptr{Cvoid})::Cvoid
end

"""
    free!(x)

Gives a tensor's memory back now, unless another tensor or queued work needs it. Later uses of `x` throw.
"""
function free!(x::Tensor)
    free_handle(x)
    isempty(lent) || drop_released()
    nothing
end

# The collector cannot see tensors' memory, so it is called whenever that has doubled.
const LEAST_GARBAGE = 256 << 20
const collection_bytes = Threads.Atomic{Int}(LEAST_GARBAGE)

function track(x::Tensor)
    made = get(task_local_storage(), :raddle_scope, nothing)
    made === nothing || push!(made, x)
    if counter(:bytes_in_use) > collection_bytes[]
        GC.gc(false)
        counter(:bytes_in_use) > collection_bytes[] * 3 ÷ 4 && GC.gc()
        collection_bytes[] = 2 * counter(:bytes_in_use) + LEAST_GARBAGE
    end
    x
end

holds(value::Tensor, x) = value === x
holds(values::Union{Tuple,NamedTuple,Array}, x) = !isbitstype(eltype(values)) && any(value -> holds(value, x), values)
holds(values::AbstractDict, x) = any(value -> holds(value, x), Base.values(values))
holds(value::Union{Factorization,Pair}, x) = any(i -> holds(getfield(value, i), x), 1:nfields(value))
holds(_, _) = false

"""
    scoped(f)

Calls `f`, and frees every tensor that it made, but for those that it returns: alone, or in tuples, arrays,
dictionaries and factorizations. A freed intermediate result also need never be written to memory.
"""
function scoped(f)
    made = Tensor[]
    result = nothing
    try
        result = task_local_storage(f, :raddle_scope, made)
    finally
        outer = get(task_local_storage(), :raddle_scope, nothing)
        for x in made
            holds(result, x) ? outer === nothing || push!(outer, x) : free!(x)
        end
    end
end

# Raddle lets go of borrowed memory on any thread, where it is only safe to set a flag.
const lent = Pair{Base.RefValue{Cint},Any}[]
const lent_lock = ReentrantLock()
const release_pointer = Ref{Ptr{Cvoid}}()

mark_released(flag::Ptr{Cint}) = (unsafe_store!(flag, 1); nothing)
drop_released() = @lock lent_lock filter!(loan -> loan.first[] == 0, lent)

"""
    share(A::StridedArray)

A tensor on the CPU over the memory of `A`, with no copy. Operations see `A` as it is when they are called, and
assignments to the tensor change `A`. Do not resize `A` meanwhile.
"""
function share(A::StridedArray{T}) where {T}
    released = Ref{Cint}(0)
    x = GC.@preserve A released begin
        made = apply(Val(:borrow), pointer(A), first(shape_of(size(A))), shape_of(strides(A))..., dtype(T), "cpu",
                     Int32(0), release_pointer[], released)
        @lock lent_lock push!(drop_released(), released => A)
        made
    end
    x.is_shared = true
    x
end

"""
    share(x::Tensor)

An `Array` over the memory of a tensor on the CPU, which it keeps alive. It is a copy only if `x` is not column-major.
"""
function share(x::Tensor{T}) where {T}
    device(x) == "cpu" || throw(ArgumentError("only the CPU's memory can be shared; use Array(x)"))
    isempty(x) && return Array(x)
    owner = ask(Ptr{Cvoid}, Val(:contiguous), x)
    free_owner(_) = @ccall libraddle.raddle_tensor_free(owner::Ptr{Cvoid})::Cvoid
    data, is_read_only = Ref{Ptr{Cvoid}}(), Ref{Int32}()
    try
        call(Val(:export_memory), owner, data, is_read_only)
    catch
        free_owner(nothing)
        rethrow()
    end
    A = unsafe_wrap(Array, Ptr{T}(data[]), size(x))
    # Since Julia 1.11, a reshaped array refers only to the memory.
    finalizer(free_owner, isdefined(Core, :Memory) ? A.ref.mem : A)
    x.is_shared |= is_column_major(x)
    A
end

function is_column_major(x::Tensor)
    steps = Ref{Ptr{Int64}}()
    call(Val(:tensor_layout), x, Ref{Int32}(), nothing, steps)
    dense = Base.size_to_strides(1, size(x)...)
    GC.@preserve x all(dim -> size(x, dim) == 1 || unsafe_load(steps[], ndims(x) + 1 - dim) == dense[dim], 1:ndims(x))
end
