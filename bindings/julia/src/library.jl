# Opening libraddle_c, and calling it.

global libraddle::String = ""

"A call failed. `kind` is :value, :type, :index, :memory, :file, :device, :linalg or :internal."
struct RaddleError <: Exception
    kind::Symbol
    message::String
end

Base.showerror(io::IO, error::RaddleError) = print(io, "RaddleError: ", error.message)

const ERROR_KINDS = (:value, :type, :index, :memory, :file, :device, :linalg, :internal)

function open_library()
    built = normpath(@__DIR__, "..", "..", "..", "build", "release", "lib", "libraddle_c.$dlext")
    global libraddle = get(ENV, "RADDLE_C_LIBRARY", isfile(built) ? built : "libraddle_c")
    if dlopen(libraddle; throw_error = false) === nothing
        error("$libraddle could not be loaded. Build it with ./run julia, or set RADDLE_C_LIBRARY to its path.")
    end
end

c_type(::Type{T}) where {T<:Union{Int32,Int64,Float64}} = T
c_type(::Type{Bool}) = Int32
c_type(::Type{String}) = Cstring
c_type(::Type{<:Union{Vector{T},Base.RefValue{T}}}) where {T} = Ptr{T}
c_type(::Type) = Ptr{Cvoid}

"Calls `raddle_NAME`, whose parameters follow from the arguments' types."
@generated function call(::Val{name}, arguments...) where {name}
    values = [T === Nothing ? :C_NULL : :(arguments[$i]) for (i, T) in enumerate(arguments)]
    types = Expr(:tuple, map(c_type, arguments)...)
    quote
        status = ccall(($(QuoteNode(Symbol(:raddle_, name))), libraddle), Int32, $types, $(values...))
        status == 0 || throw_error(status)
        nothing
    end
end

@noinline function throw_error(status)
    message = unsafe_string(@ccall libraddle.raddle_last_error()::Cstring)
    throw(RaddleError(get(ERROR_KINDS, status, :internal), last(split(message, ": "; limit = 2))))
end

"The value that the call writes to its last parameter."
function ask(::Type{T}, name::Val, arguments...) where {T}
    answer = Ref{T}()
    call(name, arguments..., answer)
    answer[]
end

version() = VersionNumber(unsafe_string(@ccall libraddle.raddle_version()::Cstring))
devices() = [unsafe_string(ask(Cstring, Val(:device_name), i - Int32(1))) for i in Int32(1):ask(Int32, Val(:device_count))]
default_device() = unsafe_string(ask(Cstring, Val(:default_device)))
set_default_device(device::AbstractString) = call(Val(:set_default_device), String(device))
"Waits for all queued work."
synchronize() = call(Val(:synchronize))

const COUNTERS = (:kernels_launched, :kernels_compiled, :tuning_trials, :bytes_in_use, :bytes_peak, :bytes_cached)
counter(name) = ask(Int64, Val(:stat), Int32(findfirst(==(name), COUNTERS) - 1))
"The counters of the whole process."
stats() = NamedTuple{COUNTERS}(map(counter, COUNTERS))
