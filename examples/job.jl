# A job that keeps every result in a dictionary.
struct Result
    values::Vector{Float64}
end

const RESULTS = Dict{Int,Result}()

@noinline compute(step) = Result(fill(Float64(step), 20_000))

function main()
    for step in 1:600
        RESULTS[step] = compute(step)
        sleep(0.004)
    end
end

main()
