# Passes its own backtrace to rmdir, from many kinds of frame. Methods that are written in C have
# no line of their own, but Ruby lends them their caller's; and it names classes only from 3.4.
def describe(frames)
  own = frames.reject { |frame| frame.path.nil? || frame.path.start_with?("<internal:") }
  names = own.map { |frame| [frame.label.sub(/[A-Z][\w:]*[#.]/, ""), frame.path, frame.lineno] }
  "/no/" + names.reject { |name, _| NATIVE.include?(name) }.map { _1.join(" ") }.join("|")
end
NATIVE = %w[each times map eval fork sort_by initialize new].freeze

def mark
  Dir.rmdir(describe(caller_locations(0)))
rescue SystemCallError
  nil
end

def recurse(depth)
  depth.zero? ? [1].sort_by { mark } : recurse(depth - 1)
end

class Store
  define_method(:größe) { mark }
  def self.a_method_whose_name_is_too_long_to_be_embedded_in_its_string_object = mark
end

mark
recurse(20)
Store.new.größe
Store.a_method_whose_name_is_too_long_to_be_embedded_in_its_string_object
fiber = Fiber.new { 2.times { Fiber.yield mark } }
3.times { fiber.resume }
Enumerator.new { |out| out << mark }.next

done = false
burner = Thread.new { Thread.pass until done }
4.times.map { |depth| Thread.new { recurse(depth) } }.each(&:join)
done = true
burner.join

# Each of these takes the addresses of one before.
30.times do |number|
  eval("mark", nil, "same", number + 1)
  eval("mark", nil, format("made-%02d", number))
  eval("proc { mark }", nil, "block", number + 1).call
  GC.start if number % 3 == 0
end
eval("x = rand\n" * 700 + "mark\n" + "x = rand\n" * 70 + "mark", nil, "long.rb")

Process.wait(fork { mark })
