# Counts the words of made-up texts.
require "json"
$stdout.sync = true
4000.times do
  words = Array.new(rand(500..2500)) { "word#{rand(500)}" }.join(" ").split
  puts JSON.parse(JSON.generate(words.tally)).size
end
