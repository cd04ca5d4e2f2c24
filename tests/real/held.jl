# Keeps one large array in each pass, in three ways.  Usage: held.jl global|constant|local
struct Entry
    number::Int
    data::Vector{Float64}
end

@noinline make(number) = Entry(number, ones(20_000))  # allocates

function work(keep)
    for number in 1:400
        keep(make(number))
        sleep(0.004)
    end
end

function keep_locally()
    mine = Entry[]
    work(entry -> push!(mine, entry))
    return length(mine)
end

entries = Entry[]
const BY_NUMBER = Dict{Int,Any}()
ARGS[1] == "global" && work(entry -> push!(entries, entry))
ARGS[1] == "constant" && work(entry -> BY_NUMBER[entry.number] = entry)
ARGS[1] == "local" && println(keep_locally())
