require 'greeting'

def handler(_event, _context)
  GREETING
end
