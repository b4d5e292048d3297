"The libraries that can run contractions. Each slot gives `(; name, version, path)`, or `nothing` until it is loaded."
module Backends

using ..Raddle: call

function slot(number)
    texts = ntuple(_ -> Ref{Ptr{UInt8}}(), 3)
    call(Val(:backend), Int32(number), texts...)
    texts[1][] == C_NULL && return nothing
    name, version, path = map(text -> unsafe_string(text[]), texts)
    (; name, version = VersionNumber(version), path)
end

cpu() = slot(0)
cuda() = slot(1)
rocm() = slot(2)

load_cutensor(path::AbstractString) = (call(Val(:load_cutensor), String(path)); cuda())
load_hiptensor(path::AbstractString) = (call(Val(:load_hiptensor), String(path)); rocm())

end
