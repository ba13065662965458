# Builds, serializes and parses documents, and keeps the latest ones.
require "json"

kept = Array.new(4000)
Integer(ARGV[0]).times do |turn|
  document = (0...20).to_h { |field| ["field#{field}", "x" * ((turn * 31 + field * 97) % 600)] }
  kept[turn % kept.size] = JSON.parse(JSON.generate(document))
end
