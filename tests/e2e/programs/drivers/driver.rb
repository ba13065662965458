# As driver.py.
name, address = ARGV
require name
$stdout.sync = true

case name
when "mysql2"
  db = Mysql2::Client.new(socket: address, username: "root")
  run = ->(text, values) { (values.empty? ? db.query(text) : db.prepare(text).execute(*values)).to_a }
when "pg"
  db = PG.connect(host: address, user: "postgres")
  run = lambda do |text, values|
    number = 0
    values.empty? ? db.exec(text) : db.exec_params(text.gsub("?") { "$#{number += 1}" }, values)
  end
else
  db = SQLite3::Database.new(":memory:")
  db.create_function("sleep", 1) { |function, seconds| function.result = sleep(seconds) }
  run = ->(text, values) { db.execute(text, values) }
end

puts "ready"
$stdin.each_line(chomp: true) do |line|
  text, *values = line.split("\t")
  run.call(text, values.map { |value| Integer(value, exception: false) || value })
  puts "done"
rescue StandardError => e
  puts "done: #{e.message.lines.first}"
end
