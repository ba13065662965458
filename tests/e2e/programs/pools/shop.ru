# Waits for as many milliseconds as the query says, and answers with its process id.

def load_orders(milliseconds)
  sleep(milliseconds / 1000.0) if milliseconds > 0 # slow
end

run(lambda do |environment|
  load_orders(Integer(environment["QUERY_STRING"]))
  [200, {}, ["worker #{Process.pid}"]]
end)
