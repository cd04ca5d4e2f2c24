# Answers each number on its input with the sum of an array of it, and keeps that array.
const kept = Vector{Int}[]

for line in eachline(stdin)
    push!(kept, fill(parse(Int, line), 20_000))
    println(sum(last(kept)))
    flush(stdout)
end
