# keeps.rb leaky|stress: keeps a string in each pass. With `stress` it also starts threads and
# fibers, collects and compacts, forks, and works on as it exits.
KEPT = []

def remember(number)
  KEPT << "n" * (10_000 + number % 2) # the leak
end

def stress
  threads = Array.new(4) { Thread.new { Fiber.new { Fiber.yield("f" * 5000) }.resume.upcase } }
  GC.start(full_mark: false)
  threads.sum { |thread| thread.value.size }
end

total = 0
600.times do |number|
  remember(number)
  total += stress if ARGV[0] == "stress"
  GC.compact if ARGV[0] == "stress" && number % 200 == 0
  Process.wait(fork { "c" * 5000 }) if ARGV[0] == "stress" && number % 200 == 0
  sleep 0.002
end
Thread.new { loop { "d" * 5000 } } if ARGV[0] == "stress"
at_exit { puts total + ("e" * 5000).size }
