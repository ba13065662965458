# As client.py.
$stdout.sync = true
puts "ready"
database = nil
$stdin.each_line(chomp: true) do |query|
  require "mysql2"
  database ||= Mysql2::Client.new(socket: ARGV[0], username: "root")
  puts "row #{database.query(query, as: :array).first.first}"
end
