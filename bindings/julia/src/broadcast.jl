# A dotted expression becomes one kernel, with Julia's own promotions.

using Base.Broadcast: AbstractArrayStyle, Broadcasted

struct TensorStyle{N} <: AbstractArrayStyle{N} end
TensorStyle{M}(::Val{N}) where {M,N} = TensorStyle{N}()
Base.BroadcastStyle(::Type{<:Tensor{T,N}}) where {T,N} = TensorStyle{N}()

const UNARY = Dict{Any,Val}(
    (-) => Val(:negative), inv => Val(:reciprocal), (!) => Val(:logical_not), (~) => Val(:bitwise_invert),
    (getfield(Base, name) => Val(name) for name in
     (:abs, :sign, :floor, :ceil, :trunc, :round, :sqrt, :exp, :exp2, :expm1, :log, :log1p, :log2, :log10, :sin, :cos,
      :tan, :asin, :acos, :atan, :sinh, :cosh, :tanh, :asinh, :acosh, :atanh, :isnan, :isinf, :isfinite, :signbit,
      :real, :imag, :conj, :angle))...)

const BINARY = Dict{Any,Val}(
    (+) => Val(:add), (-) => Val(:subtract), (*) => Val(:multiply), (/) => Val(:divide), (^) => Val(:pow),
    fld => Val(:floor_divide), mod => Val(:remainder), max => Val(:maximum), min => Val(:minimum), atan => Val(:atan2),
    hypot => Val(:hypot), copysign => Val(:copysign), complex => Val(:make_complex), (==) => Val(:equal),
    (!=) => Val(:not_equal), (<) => Val(:less), (<=) => Val(:less_equal), (>) => Val(:greater),
    (>=) => Val(:greater_equal), (&) => Val(:bitwise_and), (|) => Val(:bitwise_or), xor => Val(:bitwise_xor))

operand(::Type{T}, x::Tensor, _) where {T} = as_type(T, x)
operand(::Type{T}, A::AbstractArray, device) where {T} = as_type(T, Tensor(A; device))
operand(::Type{T}, x::Number, device) where {T<:Integer} =
    apply(Val(:full_integer), shape_of(())..., T(x) % Int64, dtype(Int64), device) |> whole -> as_type(T, whole)
operand(::Type{T}, x::Number, device) where {T} =
    apply(Val(:full), shape_of(())..., map(Float64, reim(T(x)))..., dtype(T), device)

device_of(x::Tensor) = device(x)
device_of(expression::Broadcasted) = something(map(device_of, expression.args)..., Some(nothing))
device_of(_) = nothing

lower(expression::Broadcasted, device) = combine(expression.f, device, map(x -> lower(x, device), expression.args)...)
lower(x::Base.RefValue, _) = x[]
lower(x::Tuple, _) = collect(x)
lower(x, _) = x

function combine(f, device, arguments...)
    any(x -> x isa AbstractArray, arguments) || return f(arguments...)
    if f === Base.literal_pow
        power = only(typeof(arguments[3]).parameters)
        return power in (2, 3) ? combine(*, device, fill(arguments[2], power)...) : combine(^, device, arguments[2], power)
    end
    if length(arguments) > 2 && f in (+, *, max, min)
        return foldl((a, b) -> combine(f, device, a, b), arguments)
    end
    f in (identity, +) && length(arguments) == 1 && return operand(eltype(arguments[1]), arguments[1], device)
    f === abs2 && return combine(real, device, combine(*, device, combine(conj, device, arguments...), arguments...))
    f === cis && return combine(complex, device, combine(cos, device, arguments...), combine(sin, device, arguments...))
    f isa DataType && length(arguments) == 1 && return operand(f, arguments[1], device)
    if f === ifelse
        T = promote_type(eltype(arguments[2]), eltype(arguments[3]))
        return apply(Val(:where), operand(Bool, arguments[1], device), (operand(T, x, device) for x in arguments[2:3])...)
    end
    name = get(length(arguments) == 1 ? UNARY : BINARY, f, nothing)
    if name === nothing || length(arguments) > 2
        throw(ArgumentError("$f cannot be broadcast over a Tensor. Write it out with dots, or use Array(x)."))
    end
    result = Base.promote_op(f, map(eltype, arguments)...)
    common = promote_type(map(eltype, arguments)...)
    inside = common <: Integer && result !== Bool ? real(result) : common
    as_type(result, apply(name, (operand(inside, x, device) for x in arguments)...))
end

function Base.copy(expression::Broadcasted{<:TensorStyle})
    scoped(() -> apply(Val(:tensor_share), unshared(lower(expression, device_of(expression)))))
end
unshared(x::Tensor) = x.is_shared ? copy(x) : x

function Base.copyto!(x::Tensor{T}, expression::Broadcasted{<:AbstractArrayStyle}) where {T}
    scoped(() -> assign!(x, operand(T, lower(expression, device(x)), device(x)), axes(x)))
    x
end
Base.copyto!(x::Tensor, expression::Broadcasted{<:AbstractArrayStyle{0}}) =
    invoke(copyto!, Tuple{Tensor,Broadcasted{<:AbstractArrayStyle}}, x, expression)
Base.copyto!(A::Array, expression::Broadcasted{<:TensorStyle}) = scoped(() -> A .= Array(copy(expression)))
Base.dotview(x::Tensor, indices...) = Region(x, indices)

"What `x[indices] .= values` writes to."
struct Region
    tensor::Tensor
    indices::Tuple
end

function Base.materialize!((; tensor, indices)::Region, expression::Broadcasted)
    scoped() do
        part = tensor[indices...]
        tensor[indices...] = part isa Tensor ? (part .= expression) : Base.materialize(expression)
    end
    tensor
end
