# Tensor networks. Subscripts follow Julia's dimensions.

"""
    EinsumPlan(equation, operands...; memory_limit, minimize = :flops, effort = 1, path)
    EinsumPlan(labels => output, operands...; options...)

How a network is contracted, with its `flops`, `peak_bytes` and `slices`. Call it on operands of the same sizes.
`labels` has a list of integers for each operand. `path` has pairs of positions, from 1, in the list of tensors, to
whose end each product goes.
"""
mutable struct EinsumPlan{T}
    const handle::Ptr{Cvoid}
    const flops::Float64
    const peak_bytes::Int64
    const slices::Int64
end

Base.unsafe_convert(::Type{Ptr{Cvoid}}, plan::EinsumPlan) = plan.handle
Base.show(io::IO, plan::EinsumPlan) =
    print(io, "EinsumPlan(flops = $(plan.flops), peak = $(Base.format_bytes(plan.peak_bytes)), slices = $(plan.slices))")

"The three arguments that a list of lists takes."
flattened(lists) = (Int64[Iterators.flatten(lists)...], Int64[map(length, lists)...], length(lists))

network(equation::AbstractString) = ask(Ptr{Cvoid}, Val(:network_from_equation), String(equation))
network((labels, output)::Pair) = ask(Ptr{Cvoid}, Val(:network_from_labels), flattened(labels)..., listed(output)...)

function choice(name, value, names)
    position = findfirst(==(value), names)
    position === nothing ? throw(ArgumentError("$name must be one of $names")) : Int32(position - 1)
end

function EinsumPlan(subscripts, x::Tensor, rest::Tensor...; eltype = promote_type(map(eltype, (x, rest...))...),
                    memory_limit = nothing, minimize = :flops, effort = 1, path = nothing)
    described = network(subscripts)
    handle = try
        memory_limit === nothing || call(Val(:network_set_memory_limit), described, Int64(memory_limit))
        path === nothing || call(Val(:network_set_path), described, first(flattened(path)) .- 1, length(path))
        call(Val(:network_set_search), described, choice("minimize", minimize, (:flops, :time)), Float64(effort))
        ask(Ptr{Cvoid}, Val(:einsum_plan_create), described, flattened(map(size, Tensor[x, rest...]))..., dtype(eltype), device(x))
    finally
        @ccall libraddle.raddle_network_free(described::Ptr{Cvoid})::Cvoid
    end
    flops, peak_bytes, slices = Ref{Float64}(), Ref{Int64}(), Ref{Int64}()
    call(Val(:einsum_plan_cost), handle, flops, peak_bytes, slices)
    finalizer(EinsumPlan{eltype}(handle, flops[], peak_bytes[], slices[])) do plan
        @ccall libraddle.raddle_einsum_plan_free(plan.handle::Ptr{Cvoid})::Cvoid
    end
end

parts(::Nothing) = nothing
parts(factor::Number) = Float64[reim(factor)...]

function (plan::EinsumPlan)(operands::Tensor...; semiring = :plus_times, alpha = nothing, beta = nothing, addend = nothing)
    ring = choice("semiring", semiring, (:plus_times, :max_plus, :min_plus, :max_times))
    scoped() do
        views = [reversed(x) for x in operands]
        added = addend === nothing ? nothing : reversed(addend)
        reversed(apply(Val(:einsum_plan_run), plan, [x.handle for x in views], length(views), ring, parts(alpha), parts(beta), added))
    end
end

"""
    einsum("ij,jk->ik", a, b; semiring, alpha, beta, addend, options...)
    einsum([[1, 2], [2, 3]] => [1, 3], a, b)

`alpha * contraction + beta * addend`, with the options of `EinsumPlan`.
"""
function einsum(subscripts, operands::Tensor...; semiring = :plus_times, alpha = nothing, beta = nothing,
                addend = nothing, options...)
    T = promote_type((eltype(x) for x in (operands..., alpha, beta, addend) if x !== nothing)...)
    EinsumPlan(subscripts, operands...; eltype = T, options...)(operands...; semiring, alpha, beta, addend)
end
