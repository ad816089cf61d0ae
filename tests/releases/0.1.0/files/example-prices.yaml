# The prices of one unit for one hour. The figures are only an example.
currency: EUR
per_hour:
  port.1000BASE-LX: 0.30
  port.10GBASE-LR: 1.85
  port.100GBASE-LR4: 18.50
  capacity.500M: 0.15
  capacity.1G: 0.25
  capacity.10G: 1.90
  connection.private: 0.05
  connection.public: 0.10
