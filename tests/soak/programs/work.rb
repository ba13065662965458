# Garbage collection that scans the machine's stack, fibers, longjmp, threads, signals and fork.
require "digest"
require "json"
require "zlib"

def tree(depth) = depth.zero? ? [] : [tree(depth - 1), tree(depth - 1)]
def size(node) = 1 + node.sum { size(_1) }
def fail_at(depth) = depth.zero? ? raise(RangeError) : [depth].each { fail_at(_1 - 1) }

kept = Array.new(4) { tree(10) }
GC.start
puts kept.sum { size(_1) }

frames = (1..100).sum do |i|
  fail_at(i % 10)
rescue RangeError => error
  error.backtrace.size
end
squares = Enumerator.new { |out| 1.step { out << _1 * _1 } }
puts frames, Array.new(300) { squares.next }.sum, catch(:found) { 1.step { throw :found, _1 if _1 > 99 } }

rows = Array.new(3) { |t| Thread.new { Array.new(300) { { id: _1 * 7919 % 307, name: "n#{t}#{_1}" } } } }
text = JSON.generate(rows.flat_map(&:value).sort_by(&:values)).gsub(/n(\d+)5/, 'm\1')
puts Digest::SHA256.hexdigest(Zlib.inflate(Zlib.deflate(text)))

signals = Queue.new
trap(:USR1) { signals << "signalled" }
Process.kill(:USR1, Process.pid)
puts signals.pop
$stdout.flush
puts Process.wait2(fork { exit!(size(tree(5))) }).last.exitstatus
