"Tensors on the CPU and on any GPU, over Raddle's C interface. See docs/julia.md."
module Raddle

using Libdl
using LinearAlgebra

export Tensor, share, free!, scoped, einsum, EinsumPlan, truncated_svd, eigh, RaddleError

include("library.jl")
include("tensor.jl")
include("memory.jl")
include("arrays.jl")
include("broadcast.jl")
include("linalg.jl")
include("einsum.jl")
include("backends.jl")

function __init__()
    open_library()
    release_pointer[] = @cfunction(mark_released, Cvoid, (Ptr{Cint},))
end

end
