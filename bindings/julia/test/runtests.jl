# Against Julia's own arrays and LinearAlgebra.

using LinearAlgebra, Raddle, Random, Test

Random.seed!(0)
Raddle.set_default_device("cpu")

in_use() = (Raddle.synchronize(); Raddle.stats().bytes_in_use)
matches(x::Tensor, A; options...) = eltype(x) == eltype(A) && size(x) == size(A) && isapprox(Array(x), A; options...)
@noinline is_alive(reference) = reference.value !== nothing

@testset "Raddle" begin
    @testset "arrays" begin
        for A in (rand(Bool, 3), rand(Int8, 2, 3), rand(Float16, 2), rand(ComplexF32, 2, 3, 4), zeros(0, 2), fill(2.5))
            @test Array(Tensor(A)) == A
            @test eltype(Tensor(A)) == eltype(A)
        end
        A = rand(4, 5, 6)
        x = Tensor(A)
        @test x[2, 3, 4] == A[2, 3, 4] && x[17] == A[17]
        @test matches(x[end:-2:1, 2, :], A[end:-2:1, 2, :]) && matches(x[3:-1:1, 2:1, :], A[3:-1:1, 2:1, :])
        @test matches(permutedims(x, (2, 3, 1)), permutedims(A, (2, 3, 1)))
        @test matches(reshape(x, 6, :), reshape(A, 6, :))
        @test matches(sum(x; dims = (1, 3)), sum(A; dims = (1, 3))) && maximum(x) == maximum(A)
        y = copy(x)
        for target in (x, A)
            target[1, 2, 3] = 7
            target[:, 1, 2:3] = ones(4, 2)
            target[2:3, :, 6] .*= 2
        end
        @test matches(x, A) && x != y
        @test_throws BoundsError x[5, 1, 1]
        @test_throws ArgumentError Tensor(["a"])
        @test endswith(repr("text/plain", Tensor([1, 2])), "Tensor{Int64, 1} on cpu:\n 1\n 2")
    end

    @testset "sharing" begin
        A = rand(4, 6)
        x = share(A)
        doubled, same = 2 .* x, identity.(x)
        before = copy(A)
        A[2, 3] = -1
        @test x[2, 3] == -1 && matches(doubled, 2 * before) && matches(same, before)
        @test pointer(share(x)) == pointer(A)
        x .= x .+ 1
        x[1, 1] = 9
        @test (A[2, 3], A[1, 1]) == (0, 9)
        @test matches(share(view(A, 2:3, 6:-2:1)), A[2:3, 6:-2:1])

        product = x * x'
        B = share(product)
        product[1, 2] = 5
        free!(product)
        @test B[1, 2] == 5 && B[3, 4] ≈ (A * A')[3, 4]

        @noinline lend() = (C = fill(3.0, 1000, 1000); (transpose(share(C)), WeakRef(C)))
        tensor, array = lend()
        GC.gc()
        @test is_alive(array) && sum(tensor) == 3e6
        free!(tensor)
        GC.gc()
        @test !is_alive(array)
    end

    @testset "broadcasting" begin
        A, v, Z, N = rand(Float32, 3, 4), rand(Float32, 3), rand(ComplexF64, 1, 4), rand(1:9, 3, 4)
        for f in ((a, v, z, n) -> @.(sin(a) * v + 2a^2 - 1 / v + a), (a, v, z, n) -> @.(a * 2.0 + abs2(z) * cis(v)),
                  (a, v, z, n) -> @.(ifelse(a > 0.5, n / 2, -mod(n, 4) / 3)), (a, v, z, n) -> @.((n > 3) + (n == 5)),
                  (a, v, z, n) -> @.(Float64(a)^4 * conj(z) * im + sqrt(n)), (a, v, z, n) -> 3a - a / π + a,
                  (a, v, z, n) -> a .+ [1, 2, 3])
            @test matches(f(map(Tensor, (A, v, Z, N))...), f(A, v, Z, N); rtol = 1e-6)
        end
        x = Tensor(rand(Float32, 300, 300))
        Raddle.synchronize()
        launched = Raddle.stats().kernels_launched
        y = @. exp(-x^2) * x + 1
        Raddle.synchronize()
        @test Raddle.stats().kernels_launched == launched + 1
        @test (zeros(Float32, 300, 300) .= y .- 1) ≈ Array(y) .- 1
        @test matches(y .= 2, fill(2f0, 300, 300))
        @test_throws DimensionMismatch x .+ Tensor(v)
        @test_throws "cannot be broadcast" cbrt.(x)
    end

    @testset "linear algebra in $T" for T in (Float32, ComplexF64)
        A, B, v = randn(T, 90, 70), randn(T, 70, 70) + 20I, randn(T, 70)
        a, b = Tensor(A), Tensor(B)
        @test matches(a * b', A * B') && matches(a * Tensor(v), A * v) && Tensor(v)' * Tensor(v) ≈ v' * v
        @test norm(a) ≈ norm(A) && tr(b) ≈ tr(B) && det(b / 20) ≈ det(B / 20)
        @test matches(b \ Tensor(v), B \ v) && matches(b \ a', B \ A') && matches(inv(b), inv(B))
        F = svd(a)
        @test matches(F.S, svdvals(A)) && matches(svdvals(a), svdvals(A)) && matches(F.U * (F.S .* F.Vt), A)
        Q, R = qr(a)
        @test matches(Q * R, A) && istriu(Array(R))
        E = eigh(a' * a)
        @test matches(E.values, eigvals(Hermitian(A' * A))) && matches(E.vectors * (E.values .* E.vectors'), A' * A)
        U, S, Vt, discarded = truncated_svd(a; max_rank = 5)
        @test length(S) == 5 && discarded ≈ (norm(a - U * (S .* Vt)) / norm(a))^2
    end

    @testset "einsum" begin
        A, B, C = randn(ComplexF64, 3, 4, 5), randn(5, 6), randn(6, 3)
        a, b, c = map(Tensor, (A, B, C))
        expected = [sum(conj(A[i, j, k]) * B[k, l] * C[l, m] for k in 1:5, l in 1:6) for i in 1:3, j in 1:4, m in 1:3]
        @test matches(einsum("ijk,kl,lm", conj(a), b, c), expected)
        @test matches(einsum([1:3, (3, 4), [4, 5]] => [5, 2, 1], conj(a), b, c), permutedims(expected, (3, 2, 1)))
        @test matches(einsum("ij,jk", b, c; alpha = 2im, beta = -1, addend = b * c), (2im - 1) * B * C)
        @test matches(einsum("ij,jk", b, c; semiring = :max_plus), [maximum(B[i, :] + C[:, k]) for i in 1:5, k in 1:3])
        plan = EinsumPlan("ijk,kl,lm", a, b, c; path = [(1, 2), (1, 2)], memory_limit = 1500)
        @test plan.slices > 1 && plan.peak_bytes <= 1500 && matches(plan(conj(a), b, c), expected)
        @test_throws "the index 'j' has size 6" einsum("ij,jk", b, b)
    end

    @testset "freeing" begin
        GC.gc()
        before = in_use()
        x = Tensor(rand(1000, 1000))
        y = scoped(() -> (x * x .+ 1) * x)
        @test 16e6 <= in_use() - before < 17e6
        foreach(free!, (x, y, y))
        @test in_use() == before
        @test_throws "has been freed" x .+ 1
        @test_throws ErrorException scoped(() -> (Tensor(rand(1000)); error()))
        @test in_use() == before

        # Nothing here allocates enough for the collector to run by itself.
        large = Tensor(zeros(Float32, 1 << 22))
        @test maximum(_ -> (large = large .+ 1; in_use()), 1:100) < before + (600 << 20)
    end

    @testset "errors and backends" begin
        @test_throws RaddleError Array(inv(Tensor(zeros(2, 2))))
        @test Raddle.Backends.cpu().version == Raddle.version()
        @test Raddle.Backends.cuda() === Raddle.Backends.rocm() === nothing
        @test_throws "load_cutensor: absent.so: No such file" Raddle.Backends.load_cutensor("absent.so")
        stand_in = joinpath(get(ENV, "RADDLE_BIN", ""), "libhiptensor_stand_in.so")
        @test Raddle.Backends.load_hiptensor(stand_in) == Raddle.Backends.rocm() !== nothing skip = !isfile(stand_in)
    end

    @testset "on $device" for device in Raddle.devices()[2:end]
        A = rand(Float32, 5, 5)
        x = Tensor(A; device)
        @test Raddle.device(x .+ 1) == device && matches(einsum("ij,jk", x, x) .- x * x .+ x, A)
    end
end
