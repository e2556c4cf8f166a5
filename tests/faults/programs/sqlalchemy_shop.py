from sqlalchemy import ForeignKey, create_engine, event, select
from sqlalchemy.orm import DeclarativeBase, Mapped, MappedAsDataclass, Session, mapped_column, relationship

import agenthood


class Base(MappedAsDataclass, DeclarativeBase):
    pass


class Customer(Base):
    __tablename__ = "customers"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    orders: Mapped[list["Order"]] = relationship(init=False)


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[int] = mapped_column(ForeignKey("customers.id"))
    note: Mapped[str]


engine = create_engine("sqlite:///shop.db")
Base.metadata.create_all(engine)
event.listen(engine, "before_cursor_execute", lambda *given: print(*given[2].split()[:3]))


@agenthood.tool
def greet(customer, session, greeting):
    return f"{greeting} {customer.name}"


echo = agenthood.tool(name="echo")(lambda rows: rows)
with Session(engine) as session:
    session.add(Customer(1, "Ada"))
    session.commit()
with agenthood.run("shop"), Session(engine) as session:
    customer = session.get(Customer, 1)
    session.add(order := Order(1, 1, None))
    order.note = greet(echo([customer])[0], session, "Hi")
    session.commit()
    print(echo(session.scalars(select(Order.note))).all())
